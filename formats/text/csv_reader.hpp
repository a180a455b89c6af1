#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

struct CsvRecord {
  std::vector<std::string> cells;
  bool is_comment = false;  ///< it opens with an unquoted `#`; such a line ends at its line end, whatever its quotes
};

/// Splits text with `\n` line ends into records, as RFC 4180 does, and drops the spaces outside quotes.
class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter, std::size_t first_line = 1)
      : rest_(text), delimiter_(delimiter), line_(first_line), next_line_(first_line) {}

  /// Nothing at the end of the text. Throws InputError for a misplaced quote.
  std::optional<CsvRecord> next();

  /// Where the record last asked for starts.
  std::size_t line() const { return line_; }
  char delimiter() const { return delimiter_; }

 private:
  std::string_view take_plain();
  std::string take_quoted();
  bool at_quote() const;

  std::string_view rest_;
  char delimiter_;
  std::size_t line_;
  std::size_t next_line_;
};

}  // namespace convtune
