#include "kernels/arguments.hpp"

#include <algorithm>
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
  assign_extent(sizes.d, input.extent[0]);
  assign_extent(sizes.o, output.extent[0]);
  return sizes;
}

KernelSizes kernel_sizes(const Problem& problem, const Tiling& tiling) {
  KernelSizes sizes = kernel_sizes(shape_of(problem, input_of(problem.pass)), counted_shape(problem), tiling);
  const TensorShape whole = shape_of(problem, problem.pass == Pass::dgrad ? Tensor::x : Tensor::y);
  std::ranges::transform(whole.extent, std::rbegin(sizes.whole),
                         [](std::int64_t size) { return static_cast<int>(size); });
  return sizes;
}

KernelSizes ordered_as(KernelSizes sizes, const Operands& operands) {
  sizes.backwards = operands.backwards;
  return sizes;
}

TapWalk tap_walk(const Problem& problem, const Axis& axis) {
  return {static_cast<int>(axis.taps), static_cast<int>(axis.pad), static_cast<int>(axis.stride),
          static_cast<int>(axis.dilation), problem.pass == Pass::dgrad};
}

TensorShape counted_shape(const Problem& problem) {
  if (problem.pass != Pass::dgrad) return shape_of(problem, Tensor::y);
  TensorShape shape = shape_of(problem, Tensor::x);
  std::ranges::transform(problem.axes(), shape.extent.begin(),
                         [](const Axis& axis) { return ceil_div(axis.size, axis.stride); });
  return shape;
}

ProductShape product_shape(const Problem& problem) {
  if (problem.pass == Pass::wgrad) return {problem.group_k(), problem.depth(), problem.pixels()};
  ProductShape shape{counted_shape(problem).pixels(), problem.output_channels() / problem.groups,
                     problem.input_channels() / problem.groups};
  for (const Axis& axis : problem.axes()) {
    shape.taps *= tap_walk(problem, axis).most_taps();
    shape.phases *= std::min<std::int64_t>(tap_walk(problem, axis).phases(), axis.size);
  }
  return shape;
}

}  // namespace convtune
