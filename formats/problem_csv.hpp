// The problem CSV: one row a layer. docs/inputs.md describes the columns.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_writer.hpp"
#include "formats/fields.hpp"

namespace convtune {

/// The canonical problem CSV, with its header and every column.
std::string to_problem_csv(std::span<const Layer> layers);

/// The canonical column names, from `name` to `epilogue`, for a file that adds columns of its own.
CsvLine problem_header_cells();

/// A layer's cells under problem_header_cells.
CsvLine problem_cells(const Layer& layer);

/// Reads UTF-8 text, and adds to `notes` what it ignored. Throws InputError, with `source` and the line.
std::vector<StatedLayer> parse_problem_csv(std::string_view text, std::string_view source,
                                           std::vector<std::string>& notes);

}  // namespace convtune
