// A problem's tensors, whatever its pass and rank.
#pragma once

#include <vector>

#include "core/provider.hpp"

namespace convtune {

/// An operand's role. `input_scale` and `input_shift` are the prologue's, and the other scales the epilogue's.
enum class Tensor {
  x,
  w,
  y,
  bias,
  residual,
  scale,
  input_scale,
  input_shift,
  statistics,
  tensor_scale,
  residual_scale,
  output_scale
};
constexpr auto enum_names(Tensor /*tag*/) {
  return std::array{"x",           "w",           "y",          "bias",         "residual",       "scale",
                    "input_scale", "input_shift", "statistics", "tensor_scale", "residual_scale", "output_scale"};
}

inline constexpr std::size_t kTensorRoles = enum_names(Tensor{}).size();

/// A tensor's elements in memory: `count` runs of `length` neighbours, which start `step` apart.
struct Runs {
  std::int64_t count;
  std::int64_t length;
  std::int64_t step;

  /// From the first element to the last, with the gaps.
  std::int64_t span() const { return (count - 1) * step + length; }
};

/// Every tensor has its channels first or last within each outer index: an image, or one filter.
struct TensorShape {
  std::int64_t outer = 1;
  std::int64_t channels = 1;
  std::array<std::int64_t, 3> extent{1, 1, 1};  ///< depth, height and width
  std::int64_t wider_channels = 0;              ///< of the tensor that it is a slice of, if any

  /// The channels that its strides count.
  std::int64_t pitch() const { return wider_channels != 0 ? wider_channels : channels; }
  std::int64_t positions() const { return extent[0] * extent[1] * extent[2]; }
  /// Places that each hold all channels.
  std::int64_t pixels() const { return outer * positions(); }
  std::int64_t elements() const { return pixels() * channels; }

  std::int64_t offset(Layout layout, std::int64_t index, std::int64_t channel, std::int64_t position) const {
    return index * pitch() * positions() +
           (layout == Layout::nhwc ? position * pitch() + channel : channel * positions() + position);
  }

  /// A packed tensor is one run.
  Runs runs(Layout layout) const;

  /// The sizes as cuDNN orders them: outer, channels, and two spatial dimensions or three.
  std::vector<std::int64_t> sizes(bool is_3d) const;
  /// In elements, in the same order.
  std::vector<std::int64_t> strides(bool is_3d, Layout layout) const;
};

/// As it lies in memory, so `x` is smaller where the prologue upsamples it. A vector has one position. The statistics
/// are all the means and then all the variances, each for one image, or for each, and every channel.
TensorShape shape_of(const Problem& problem, Tensor tensor);

/// The problem's or its output's, except that scales, shifts, statistics and an 8-bit problem's bias are in the type of
/// the epilogue's arithmetic: fp32, or fp64.
DataType type_of(const Problem& problem, Tensor tensor);

/// From its first element to its last, so with the other channels that lie within a slice.
std::int64_t bytes_of(const Problem& problem, Tensor tensor);

/// One field of each axis, as cuDNN orders them: for two spatial dimensions or three.
std::vector<std::int64_t> along_axes(const Problem& problem, std::int64_t Axis::* field);

/// The tensor that a pass writes.
Tensor output_of(Pass pass);
/// The image that the filter is applied to, and so the prologue: `y` in a data gradient, else `x`.
Tensor input_of(Pass pass);

inline bool scales_residual(const Problem& problem) {
  return problem.epilogue.residual && has_eight_bits(problem.output_type());
}

/// The two that are multiplied, and then the steps'.
std::vector<Tensor> inputs_of(const Problem& problem);
/// The statistics if there are any, and then the pass's output.
std::vector<Tensor> outputs_of(const Problem& problem);

/// The inputs, and then the outputs.
std::vector<Tensor> tensors_of(const Problem& problem);

/// The products summed into one element of the pass's output, padding included.
std::int64_t sum_length(const Problem& problem);

/// The field of `slices` for `x`, `y` or the residual.
std::int64_t& wider_channels_of(Slices& slices, Tensor tensor);

void*& pointer_to(Operands& operands, Tensor tensor);
void* pointer_to(const Operands& operands, Tensor tensor);

inline void* advanced_by(void* pointer, std::int64_t bytes) { return static_cast<char*>(pointer) + bytes; }

}  // namespace convtune
