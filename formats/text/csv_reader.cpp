#include "formats/text/csv_reader.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {

std::string_view CsvReader::take_plain() {
  std::size_t end = 0;
  while (end < rest_.size() && rest_[end] != delimiter_ && rest_[end] != '\n') ++end;
  const std::string_view cell = rest_.substr(0, end);
  rest_.remove_prefix(end);
  return trim_spaces(cell);
}

bool CsvReader::at_quote() const {
  const auto first = rest_.find_first_not_of(delimiter_ == '\t' ? " " : " \t");
  return first != std::string_view::npos && rest_[first] == '"';
}

std::string CsvReader::take_quoted() {
  std::string cell;
  rest_.remove_prefix(rest_.find('"'));
  for (bool first = true; rest_.starts_with('"'); first = false) {
    const auto end = rest_.find('"', 1);
    if (end == std::string_view::npos) throw InputError("a quote is opened here and never closed");
    cell.append(first ? "" : "\"").append(rest_.substr(1, end - 1));
    rest_.remove_prefix(end + 1);
  }
  next_line_ += static_cast<std::size_t>(std::ranges::count(cell, '\n'));
  // Accepting this would let one unclosed quote swallow the rows up to the next quote.
  if (const auto stray = take_plain(); !stray.empty()) {
    throw InputError(
        fmt::format("{} follows a closing quote: close each quote, and double those inside a cell", excerpt(stray)));
  }
  return cell;
}

std::optional<CsvRecord> CsvReader::next() {
  if (rest_.empty()) return std::nullopt;
  line_ = next_line_;
  CsvRecord record;
  for (bool more = true; more;) {
    if (!record.is_comment && at_quote()) {
      record.cells.push_back(take_quoted());
    } else {
      record.cells.emplace_back(take_plain());
      if (record.cells.size() == 1) record.is_comment = record.cells[0].starts_with('#');
    }
    more = rest_.starts_with(delimiter_);
    if (!rest_.empty()) rest_.remove_prefix(1);
  }
  ++next_line_;
  return record;
}

}  // namespace convtune
