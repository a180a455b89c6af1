#include "kernels/arguments.hpp"

#include <bit>

namespace convtune {
namespace {

/// By Granlund and Montgomery's method of dividing by a multiplication.
template <class Int>
void assign_extent(Extent<Int, 0>& extent, std::int64_t value) {
  extent = {value, 0, 0};
  if (value >= std::int64_t{1} << 31) return;  // only a kernel that divides in 64 bits meets it
  const auto divisor = static_cast<std::uint64_t>(value);
  extent.shift = static_cast<unsigned>(std::bit_width(divisor - 1));
  extent.multiplier = static_cast<unsigned>(((std::bit_ceil(divisor) - divisor) << 32) / divisor + 1);
}

}  // namespace

KernelSizes kernel_sizes(const TensorShape& input, const TensorShape& output, const Tiling& tiling) {
  KernelSizes sizes{.pixels = output.pixels()};
  assign_extent(sizes.h, input.extent[1]);
  assign_extent(sizes.w, input.extent[2]);
  assign_extent(sizes.p, output.extent[1]);
  assign_extent(sizes.q, output.extent[2]);
  assign_extent(sizes.positions, output.positions());
  assign_extent(sizes.tiles_down, tiling.down);
  assign_extent(sizes.tiles_across, tiling.across);
  assign_extent(sizes.image_tiles, tiling.down * tiling.across);
  return sizes;
}

KernelSizes kernel_sizes(const Problem& problem, const Tiling& tiling) {
  return kernel_sizes(shape_of(problem, Tensor::x), shape_of(problem, Tensor::y), tiling);
}

}  // namespace convtune
