#include "formats/problems/problem_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

constexpr std::size_t kHeaderSearchLines = 200;

/// One line, split at one delimiter, as a header.
struct HeaderGuess {
  CsvReader reader{"", ','};  ///< about to read the line
  std::vector<Field> missing{kRequiredFields.begin(), kRequiredFields.end()};
  bool is_comment = true;
  std::size_t line = 0;
  std::size_t row_above = 0;  ///< the first earlier line that holds a row, or 0

  bool is_perfect() const { return missing.empty() && !is_comment; }
  /// A line of code may hold `kernel_size`, which stands for two columns.
  bool is_plausible() const { return missing.size() + 2 < kRequiredFields.size(); }
};

bool looks_like_row(const CsvRecord& record) {
  const auto numbers =
      std::ranges::count_if(record.cells, [](const auto& cell) { return to_integer(cell).has_value(); });
  return numbers + (record.is_comment ? 1 : 0) >= std::ssize(kRequiredFields);  // the # may stand before a number
}

CsvRecord peek_record(CsvReader reader) {
  try {
    return reader.next().value_or(CsvRecord{});
  } catch (const InputError&) {
    return {};  // a title, or the wrong delimiter
  }
}

/// A header in a comment, as NumPy writes it, counts only if no other line is as good.
HeaderGuess guess_header(std::string_view text) {
  HeaderGuess best;
  std::size_t first_row = 0;
  for (std::size_t line = 1; line <= kHeaderSearchLines && !text.empty() && !best.is_perfect(); ++line) {
    for (const char delimiter : {',', ';', '\t', '|'}) {
      const CsvReader reader(text, delimiter, line);
      const CsvRecord record = peek_record(reader);
      auto missing = missing_fields(record.cells);
      if (std::pair(missing.size(), record.is_comment) < std::pair(best.missing.size(), best.is_comment)) {
        best = {reader, std::move(missing), record.is_comment, line, first_row};
      }
      if (first_row == 0 && !record.is_comment && looks_like_row(record)) first_row = line;
    }
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  return best;
}

CsvReader find_header(std::string_view text, std::string_view source) {
  if (trim_spaces(text).empty()) throw InputError(fmt::format("{}: is empty", source));
  const HeaderGuess header = guess_header(text);
  if (!header.is_plausible()) {
    throw InputError(fmt::format(
        "{}: found no header with the columns n,c,h,w,k,r,s, separated by commas, semicolons or tabs", source));
  }
  if (!header.missing.empty()) {
    std::vector<std::string_view> names(header.missing.size());
    std::ranges::transform(header.missing, names.begin(), name_of<Field>);
    throw InputError(
        fmt::format("{}:{}: the header has no column {}: n, c, h, w, k, and r and s or kernel_size are required",
                    source, header.line, fmt::join(names, ", ")));
  }
  if (header.row_above != 0) {
    throw InputError(fmt::format("{}:{}: this row stands above the header on line {}: move the header up", source,
                                 header.row_above, header.line));
  }
  return header.reader;
}

/// Empty cells, or Markdown's fence or rule under a header.
bool is_blank_row(const CsvRecord& record) {
  return std::ranges::all_of(record.cells,
                             [](const auto& cell) { return cell.find_first_not_of(" -:`") == std::string::npos; });
}

void check_no_extra_cells(std::span<const std::string> cells, std::size_t columns) {
  for (std::size_t i = columns; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    throw InputError(fmt::format("the row has {} cells but the header has {}: quote a cell that holds the delimiter",
                                 cells.size(), columns));
  }
}

}  // namespace

bool has_problem_header(std::string_view text) { return guess_header(text).is_perfect(); }

bool resembles_problem_table(std::string_view text) { return guess_header(text).is_plausible(); }

void note_rows(std::vector<std::string>& notes, const std::vector<std::string>& places, std::string_view what) {
  if (places.size() == 1) notes.push_back(fmt::format("{}: {}", places[0], what));
  if (places.size() > 1) notes.push_back(fmt::format("{}: {} ({} such rows)", places[0], what, places.size()));
}

ProblemTable::ProblemTable(std::string_view text, std::string_view source)
    : source_(source), reader_(find_header(text, source)), columns_(read_header()) {}

Columns ProblemTable::read_header() {
  try {
    return Columns(reader_.next().value_or(CsvRecord{}).cells);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", place(), error.what()));
  }
}

std::string ProblemTable::place() const { return fmt::format("{}:{}", source_, reader_.line()); }

void ProblemTable::for_each_row(std::vector<std::string>& notes,
                                const std::function<void(std::span<const std::string>)>& visit) {
  std::vector<std::string> commented_rows;
  try {
    while (auto record = reader_.next()) {
      const bool has_numbers = looks_like_row(*record);
      if (record->is_comment) {
        const bool fits_columns = record->cells.size() == columns_.size() && !missing_fields(record->cells).empty();
        if (has_numbers || fits_columns) commented_rows.push_back(place());
      } else if (!has_numbers && missing_fields(record->cells).empty()) {
        columns_ = Columns(std::move(record->cells));
        ++headers_;
      } else if (!is_blank_row(*record)) {
        check_no_extra_cells(record->cells, columns_.size());
        visit(record->cells);
      }
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", place(), error.what()));
  }
  note_rows(notes, commented_rows, "skipped a row that opens with #: if that is its name, put it in quotes");
}

StatedLayer ProblemTable::layer(std::span<const std::string> cells) const {
  StatedLayer layer = read_fields(columns_.texts(cells));
  if (const auto defect = find_defect(layer.stated.settled_part())) throw InputError(*defect);
  return layer;
}

}  // namespace convtune
