// The problem CSV: one row a layer. docs/inputs.md describes the columns.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/problems/fields.hpp"
#include "formats/text/csv_writer.hpp"

namespace convtune {

/// The canonical problem CSV, with its header and every column.
std::string to_problem_csv(std::span<const Layer> layers);

// The canonical columns come in two runs, since the results CSV has its own between them.

/// The names from `name` to `epilogue`, and a layer's cells under them.
CsvLine problem_header_cells();
CsvLine problem_cells(const Layer& layer);

/// The same from `prologue` to `output_dtype`, added to `line`.
CsvLine with_closing_headings(CsvLine line);
CsvLine with_closing_cells(CsvLine line, const Problem& problem);

/// Reads UTF-8 text, and adds to `notes` what it ignored. Throws InputError, with `source` and the line.
std::vector<StatedLayer> parse_problem_csv(std::string_view text, std::string_view source,
                                           std::vector<std::string>& notes);

}  // namespace convtune
