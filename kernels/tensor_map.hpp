// Descriptors for the tensor copy engine, over packed tensors of 16-bit or TF32 elements, which it rounds as it loads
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
};

/// Dimensions go from the fastest to the slowest.
CUtensorMap box_map(DataType type, const void* tensor, std::initializer_list<BoxedDimension> dimensions);

/// Why the copy engine cannot unroll this problem's input; nothing if it can.
std::optional<std::string> find_unrolling_obstacle(const Problem& problem);

/// A copy takes `channels` channels of one filter tap for `pixels` consecutive output pixels.
CUtensorMap unrolling_map(const void* x, const Problem& problem, int channels, int pixels);

}  // namespace convtune
