// Copies of a tensor in another order: a change of layout, padded channels, or a flipped filter.
#pragma once

#include <span>

#include "core/tensors.hpp"
#include "kernels/kernel.hpp"

namespace convtune {

/// For every item, part, row and column:
///   target[item * target.item + part * target.part + row * target.row + column] =
///       column < source_columns ? source[source_first + item * source.item + ... + column * source.column] : 0
struct Rearrangement {
  struct Steps {
    std::int64_t item, part, row, column;
  };

  std::int64_t items, parts, rows, columns;
  std::int64_t source_columns;
  Steps source;
  Steps target;  ///< its column step is 1
  std::int64_t source_first = 0;
  /// If not 0, the source has its rows in lines of this many, which start `source_line` apart.
  std::int64_t line_rows = 0;
  std::int64_t source_line = 0;

  std::int64_t elements() const { return items * parts * rows * columns; }
};

/// Each of the `groups` also gets zeros after its channels, up to `group_channels`.
Rearrangement to_channels_last(const TensorShape& shape, Layout from, std::int64_t groups, std::int64_t group_channels);
/// `move`, of an input whose channels are first, for only the pixels that a 1x1 filter meets.
Rearrangement at_strides(Rearrangement move, const Problem& problem);
Rearrangement to_channels_first(const TensorShape& shape);

/// The filter whose forward pass is this problem's data gradient: taps reversed, and `k` and `c` swapped in each group.
Rearrangement to_flipped_filter(const Problem& problem);

/// Some of a problem's tensors, each with the way to rearrange it. There are up to three.
using Rearrangements = std::vector<std::pair<Tensor, Rearrangement>>;

/// One launch that makes them all.
class RearrangeStep {
 public:
  static std::string source(DataType type, const Rearrangements& all);

  RearrangeStep(DataType type, const Rearrangements& all, std::string cubin);

  /// The room for all the targets, one after another.
  std::int64_t target_bytes() const { return target_bytes_; }
  /// `operands`, with each of these tensors at its place in `room` instead.
  Operands placed_in(void* room, Operands operands) const;

  void launch(const Operands& from, const Operands& to, cudaStream_t stream, bool dependent_launch) const;

 private:
  struct Part {
    Tensor tensor;
    std::int64_t offset_bytes;
    unsigned tiles;
  };

  std::vector<Part> parts_;
  std::int64_t target_bytes_ = 0;
  LaunchShape shape_;
  Kernel kernel_;
};

}  // namespace convtune
