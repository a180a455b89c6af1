// The host's side of device/arguments.hpp.
#pragma once

#include "core/tensors.hpp"
#include "kernels/device/arguments.hpp"
#include "kernels/device/taps.hpp"

namespace convtune {

/// How a kernel cuts each image of the output.
struct Tiling {
  std::int64_t down = 1;
  std::int64_t across = 1;
};

struct NothingFixed {
  // NOLINTBEGIN(readability-isolate-declaration,readability-identifier-naming)
  static constexpr int h = 0, w = 0, p = 0, q = 0, positions = 0, tiles_down = 0, tiles_across = 0, image_tiles = 0,
                       d = 0, o = 0;
  // NOLINTEND(readability-isolate-declaration,readability-identifier-naming)
};

/// The kernels' parameters of type `Sizes` and `StepTensors`.
using KernelSizes = SizesOf<NothingFixed, long long>;
using StepTensors = StepTensorsOf<void, void, void>;

/// For a kernel that reads `input` and writes `output`.
KernelSizes kernel_sizes(const TensorShape& input, const TensorShape& output, const Tiling& tiling = {});

/// A weight gradient has those of its forward pass.
KernelSizes kernel_sizes(const Problem& problem, const Tiling& tiling = {});

/// For one launch, in the order that its operands ask for.
KernelSizes ordered_as(KernelSizes sizes, const Operands& operands);

TapWalk tap_walk(const Problem& problem, const Axis& axis);

/// The tensor whose pixels a kernel counts: `y`, or for a data gradient `x`, cut down to its largest phase.
TensorShape counted_shape(const Problem& problem);

/// A pass as matrix products, one for each group and phase.
struct ProductShape {
  std::int64_t rows;      ///< pixels; in a weight gradient, filters
  std::int64_t columns;   ///< the channels written; in a weight gradient, a filter's elements
  std::int64_t channels;  ///< summed under each tap; in a weight gradient, the pixels
  std::int64_t taps = 1;  ///< of the phase that has most
  std::int64_t phases = 1;

  std::int64_t depth() const { return channels * taps; }
};

ProductShape product_shape(const Problem& problem);

inline StepTensors step_tensors_of(const Operands& operands) {
  return {operands.bias,         operands.residual,       operands.scale,
          operands.input_scale,  operands.input_shift,    operands.statistics,
          operands.tensor_scale, operands.residual_scale, operands.output_scale};
}

}  // namespace convtune
