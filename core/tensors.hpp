// A problem's tensors, whatever its pass and rank.
#pragma once

#include <vector>

#include "core/provider.hpp"

namespace convtune {

enum class Tensor { x, w, y, bias, residual };

/// Every tensor is packed, and has its channels first or last within each outer index: an image, or one filter.
struct TensorShape {
  std::int64_t outer = 1;
  std::int64_t channels = 1;
  std::array<std::int64_t, 3> extent{1, 1, 1};  ///< depth, height and width

  std::int64_t positions() const { return extent[0] * extent[1] * extent[2]; }
  /// Places that each hold all channels.
  std::int64_t pixels() const { return outer * positions(); }
  std::int64_t elements() const { return pixels() * channels; }

  std::int64_t offset(Layout layout, std::int64_t index, std::int64_t channel, std::int64_t position) const {
    return index * channels * positions() +
           (layout == Layout::nhwc ? position * channels + channel : channel * positions() + position);
  }

  /// The sizes as cuDNN orders them: outer, channels, and two spatial dimensions or three.
  std::vector<std::int64_t> sizes(bool is_3d) const;
  /// In elements, in the same order.
  std::vector<std::int64_t> strides(bool is_3d, Layout layout) const;
};

TensorShape shape_of(const Problem& problem, Tensor tensor);
std::int64_t bytes_of(const Problem& problem, Tensor tensor);

/// One field of each axis, as cuDNN orders them: for two spatial dimensions or three.
std::vector<std::int64_t> along_axes(const Problem& problem, std::int64_t Axis::* field);

/// The tensor that a pass writes.
Tensor output_of(Pass pass);
/// The two that are multiplied, and then the epilogue's.
std::vector<Tensor> inputs_of(const Problem& problem);
/// The inputs, and then the output.
std::vector<Tensor> tensors_of(const Problem& problem);

/// The products summed into one element of the pass's output, padding included.
std::int64_t sum_length(const Problem& problem);

void*& pointer_to(Operands& operands, Tensor tensor);
void* pointer_to(const Operands& operands, Tensor tensor);

inline void* advanced_by(void* pointer, std::int64_t bytes) { return static_cast<char*>(pointer) + bytes; }

}  // namespace convtune
