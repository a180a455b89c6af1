// Copies of a tensor in another order: a change of layout, padded channels, or a flipped filter.
#pragma once

#include <optional>
#include <vector>

#include "core/tensors.hpp"
#include "kernels/compiler.hpp"
#include "kernels/steps/move.hpp"

namespace convtune {

/// Each of the `groups` also gets zeros after its channels, up to `group_channels`. The target is packed.
MoveGeometry to_channels_last(const TensorShape& shape, Layout from, std::int64_t groups, std::int64_t group_channels);

/// `move`, of an input whose channels are first, for only the pixels that a 1x1 filter meets.
MoveGeometry at_strides(MoveGeometry move, const Problem& problem);

/// The source is packed.
MoveGeometry to_channels_first(const TensorShape& shape);

/// The filter whose forward pass is this problem's data gradient: taps reversed, and `k` and `c` swapped in each group.
MoveGeometry to_flipped_filter(const Problem& problem);

struct Rearrangement {
  Tensor tensor;
  MoveGeometry geometry;
  /// For a kernel that serves any size: the same move of an image that is large and odd. Its tiles suit every other.
  std::optional<MoveGeometry> pattern;
};

/// `move_of` turns the tensor's shape into its geometry. A filter has the same size in every problem of a layer.
template <class MoveOf>
Rearrangement rearrangement_of(const Problem& problem, Tensor tensor, bool any_size, MoveOf move_of) {
  TensorShape shape = shape_of(problem, tensor);
  Rearrangement made{tensor, move_of(shape)};
  shape.extent = {1, 1, 65537};
  if (any_size && tensor != Tensor::w) made.pattern = move_of(shape);
  return made;
}

/// There are up to three.
using Rearrangements = std::vector<Rearrangement>;

/// One launch that makes them all.
class RearrangeStep {
 public:
  static constexpr const char* kFile = "kernels/steps/rearrange.cuh";
  static std::string source(DataType type, const Rearrangements& all);

  static std::int64_t target_bytes(DataType type, const Rearrangements& all);

  RearrangeStep(DataType type, const Rearrangements& all, Compiler& compiler);

  /// The room for all the targets, one after another.
  std::int64_t target_bytes() const { return target_bytes_; }

  /// `operands`, with each of these tensors at its place in `room` instead.
  Operands placed_in(void* room, Operands operands) const;

  void launch(const Operands& from, const Operands& to, cudaStream_t stream, bool dependent_launch) const;

 private:
  struct Part {
    Tensor tensor;
    std::int64_t offset_bytes;
  };

  std::vector<Part> parts_;
  MoveTasks tasks_{};
  std::int64_t target_bytes_ = 0;
  LaunchShape shape_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
