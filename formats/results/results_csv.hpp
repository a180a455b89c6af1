// The results CSV: one row a candidate. docs/results-csv.md describes the columns.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/measurement.hpp"

namespace convtune {

/// The first line of a results file, with its line end.
std::string results_header();

/// One layer's lines, so that a run can append layer by layer.
std::string results_rows(const LayerResult& result);

/// Layers in the order of their first rows, from UTF-8 text. A text with only a header gives none. Throws InputError,
/// with `source` and the line. `notes` gains what was skipped.
std::vector<LayerResult> parse_results(std::string_view text, std::string_view source,
                                       std::vector<std::string>* notes = nullptr);

/// Whether the text has the columns of a results file.
bool is_results_csv(std::string_view text);

}  // namespace convtune
