// --size: a model's layers for another size of its image.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/problem.hpp"

namespace convtune {

/// One item of the list.
struct ImageSize {
  std::string text;
  std::vector<std::int64_t> extents;  ///< one for every axis, or h and w, or d, h and w. None for a percentage
  std::int64_t basis_points = 0;      ///< a percentage, in hundredths
};

/// Reads `256`, `288x352`, `16x288x352`, `60%` and ranges such as `192:320:32`, in any mixture. Throws InputError.
std::vector<ImageSize> parse_image_sizes(std::string_view list);

/// `problem` when the image of `largest` has `size`. Each axis grows in proportion and is rounded up, as a strided
/// layer's output is. An axis of size 1 stays so, and an upsampled one stays even.
Problem resized(Problem problem, const Problem& largest, const ImageSize& size);

/// Whether `size` gives an extent above 1 to an axis that `largest` lacks.
bool names_missing_axis(const ImageSize& size, const Problem& largest);

}  // namespace convtune
