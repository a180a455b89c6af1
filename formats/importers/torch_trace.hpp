// The Chrome trace that PyTorch's profiler exports, with `record_shapes=True`.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/problems/fields.hpp"

namespace convtune {

bool looks_like_torch_trace(std::string_view start);

/// `next_block` gives the text in pieces, and then an empty one. One event is held at a time, so the trace may be of
/// any size. Adds to `notes` what it skipped. Throws InputError, with `source` and the line.
std::vector<StatedLayer> parse_torch_trace(const std::function<std::string()>& next_block, std::string_view source,
                                           std::vector<std::string>& notes);

}  // namespace convtune
