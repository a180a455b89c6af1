#include "formats/text/csv_writer.hpp"

#include <fmt/format.h>

#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

// Apostrophes are looked through, so that a text that itself opens with `'=` gains one too, and reads back whole.
bool opens_as_formula(std::string_view text) {
  const auto first = text.find_first_not_of('\'');
  return first != std::string_view::npos && std::string_view("=+-@\t\r").find(text[first]) != std::string_view::npos;
}

bool needs_quotes(std::string_view cell) {
  return cell.find_first_of(",;\"\t\r\n") != std::string_view::npos || cell.starts_with('#') ||
         trim_spaces(cell) != cell;
}

}  // namespace

CsvLine& CsvLine::add(std::string_view cell) {
  if (started_) cells_ += ',';
  started_ = true;
  cells_ += cell;
  return *this;
}

CsvLine& CsvLine::text(std::string_view value) {
  std::string cell = opens_as_formula(value) ? "'" : "";
  for (const char letter : value) cell.append(letter == '"' ? 2 : 1, letter);
  return add(needs_quotes(cell) ? fmt::format("\"{}\"", cell) : cell);
}

CsvLine& CsvLine::integer(std::optional<std::int64_t> value) { return add(value ? std::to_string(*value) : ""); }

CsvLine& CsvLine::time(std::optional<double> value_us) { return add(value_us ? fmt::format("{:.3f}", *value_us) : ""); }

CsvLine& CsvLine::real(std::optional<double> value, int significant_digits) {
  return add(value ? fmt::format("{:.{}g}", *value, significant_digits) : "");
}

CsvLine& CsvLine::boolean(std::optional<bool> value) { return add(value ? fmt::format("{}", *value) : ""); }

std::string_view unguard_formula(std::string_view cell) {
  return cell.starts_with('\'') && opens_as_formula(cell) ? cell.substr(1) : cell;
}

}  // namespace convtune
