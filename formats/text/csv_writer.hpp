#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace convtune {

/// Builds one line of CSV: `CsvLine().text(name).integer(count).time(time_us).str()`. No value gives an empty cell.
class CsvLine {
 public:
  /// Quoted where needed. Text that a spreadsheet would take for a formula gets a leading apostrophe.
  CsvLine& text(std::string_view value);
  CsvLine& integer(std::optional<std::int64_t> value);
  /// To 3 decimals.
  CsvLine& time(std::optional<double> value_us);
  CsvLine& real(std::optional<double> value, int significant_digits);
  /// `true` or `false`.
  CsvLine& boolean(std::optional<bool> value);

  /// The line, with its line end.
  std::string str() const { return cells_ + '\n'; }

 private:
  CsvLine& add(std::string_view cell);

  std::string cells_;
  bool started_ = false;
};

/// Takes off the apostrophe that CsvLine::text put before a formula.
std::string_view unguard_formula(std::string_view cell);

}  // namespace convtune
