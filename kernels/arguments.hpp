// The host's side of device/arguments.hpp.
#pragma once

#include "core/tensors.hpp"
#include "kernels/device/arguments.hpp"

namespace convtune {

/// How a kernel cuts each image of the output.
struct Tiling {
  std::int64_t down = 1;
  std::int64_t across = 1;
};

struct NothingFixed {
  // NOLINTNEXTLINE(readability-isolate-declaration,readability-identifier-naming)
  static constexpr int h = 0, w = 0, p = 0, q = 0, positions = 0, tiles_down = 0, tiles_across = 0, image_tiles = 0;
};

/// The kernels' parameters of type `Sizes` and `StepTensors`.
using KernelSizes = SizesOf<NothingFixed, long long>;
using StepTensors = StepTensorsOf<void, void>;

/// For a kernel that reads `input` and writes `output`.
KernelSizes kernel_sizes(const TensorShape& input, const TensorShape& output, const Tiling& tiling = {});

/// For a forward pass.
KernelSizes kernel_sizes(const Problem& problem, const Tiling& tiling = {});

inline StepTensors step_tensors_of(const Operands& operands) {
  return {operands.bias,        operands.residual,    operands.scale,
          operands.input_scale, operands.input_shift, operands.statistics};
}

}  // namespace convtune
