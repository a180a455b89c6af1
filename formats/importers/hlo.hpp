// XLA's HLO text after it was optimised for a GPU, in a dump or in the log of JAX or TensorFlow.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/problems/fields.hpp"

namespace convtune {

bool looks_like_hlo(std::string_view text);

/// Reads the custom calls to cuDNN's convolutions, each on one line. Adds to `notes` what it skipped. Throws
/// InputError, with `source` and the line.
std::vector<StatedLayer> parse_hlo(std::string_view text, std::string_view source, std::vector<std::string>& notes);

}  // namespace convtune
