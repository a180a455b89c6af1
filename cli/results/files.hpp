// What report and compare read and write.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/measurement.hpp"

namespace convtune {

/// The layers of results CSVs and caches, each once; `-` is standard input. Throws InputError if there are none.
std::vector<LayerResult> load_result_files(const std::vector<std::string>& paths);

/// Fails now if `flag` cannot write `output`, or would overwrite an input or a file of another kind. `extensions` are
/// those of its own kind, the usual one first.
void check_report_output(std::string_view flag, const std::string& output,
                         const std::vector<std::string_view>& extensions, const std::vector<std::string>& inputs);

/// Only its check of the extension, for an output that has passed check_output.
void check_report_extension(std::string_view flag, const std::string& output,
                            const std::vector<std::string_view>& extensions);

}  // namespace convtune
