// Descriptors for TMA, over tensors of 8-bit, 16-bit or TF32 elements. It rounds the last as it loads
// them. The swizzle is as wide as a row of the box, which must be 32, 64 or 128 bytes.
#pragma once

#include <cuda.h>

#include <initializer_list>
#include <optional>
#include <string>

#include "core/problem.hpp"

namespace convtune {

/// One dimension of a tensor, and how much of it a copy takes.
struct BoxedDimension {
  std::int64_t size;
  int box;
  std::int64_t pitch = size;  ///< what the next dimension's stride counts, which is more in a slice
};

/// Dimensions go from the fastest to the slowest.
CUtensorMap tiled_map(DataType type, const void* tensor, std::initializer_list<BoxedDimension> dimensions);

/// Why TMA's im2col mode cannot read this problem's input, which is `y` in a data gradient; nothing if it can.
std::optional<std::string> find_im2col_obstacle(const Problem& problem);

/// A copy takes `channels` channels of one filter tap for `pixels` consecutive output pixels, of one phase in a data
/// gradient. The input's pixels lie `pitch` elements apart. A window's corner is at its TapWalk's least offset.
CUtensorMap im2col_map(const void* input, const Problem& problem, std::int64_t pitch, int channels, int pixels);

}  // namespace convtune
