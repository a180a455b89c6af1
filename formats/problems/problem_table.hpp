// What problem and results files share: a CSV whose rows each describe a layer.
#pragma once

#include <functional>

#include "formats/problems/columns.hpp"
#include "formats/text/csv_reader.hpp"

namespace convtune {

/// Whether one of the first lines, not a comment, has all the required columns.
bool has_problem_header(std::string_view text);

/// Whether one of the first lines has enough of them to be meant for a header.
bool resembles_problem_table(std::string_view text);

class ProblemTable {
 public:
  /// Finds the header, below any titles, and with it the delimiter. Keeps a view of `text`. Throws InputError.
  ProblemTable(std::string_view text, std::string_view source);

  const Columns& columns() const { return columns_; }
  char delimiter() const { return reader_.delimiter(); }
  /// Counts the headers met so far: files that were joined end to end have several.
  int headers() const { return headers_; }
  /// `source:line` of the row at hand, or of the header before the first.
  std::string place() const;

  /// Calls `visit` with each row's cells, of which there may be fewer than columns. An InputError gains the row's
  /// place. Comments that look like rows are noted.
  void for_each_row(std::vector<std::string>& notes, const std::function<void(std::span<const std::string>)>& visit);

  /// The layer of a row. Throws InputError if it cannot be read or is impossible.
  StatedLayer layer(std::span<const std::string> cells) const;

 private:
  Columns read_header();

  std::string source_;
  CsvReader reader_;
  Columns columns_;
  int headers_ = 1;
};

/// One note for all of `places`, if there are any.
void note_rows(std::vector<std::string>& notes, const std::vector<std::string>& places, std::string_view what);

}  // namespace convtune
