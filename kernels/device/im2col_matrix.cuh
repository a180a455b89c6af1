// The input seen as the im2col matrix of an implicit GEMM: a row for each output pixel, a column for each product of
// its sum. Columns come in the filter's own order, so the filter of a forward pass is a plain [k][depth] matrix in both
// layouts. Every phase has columns for as many taps as the one with most.
#pragma once

#include "kernels/device/axes.cuh"

/// A place in the input, or a step between two. A window's corner may lie in the padding.
struct alignas(kRank == 3 ? 32 : 16) Position {
  Index offset;
  int at[kRank];

  /// Completes `at`.
  __device__ void locate(const Sizes& sizes, int channel) {
    offset = Shape::channels_last ? 0 : channel;
    if constexpr (kRank == 3) offset = offset * sizes.d + at[kRank - 1];
    offset = (offset * sizes.h + at[1]) * sizes.w + at[0];
    if (Shape::channels_last) offset = offset * Shape::x_pitch + channel;
  }
};

__device__ inline Position window_corner(const Sizes& sizes, Index pixel, int group, const Phase& phase = Phase()) {
  const Coordinates output = coordinates_of(sizes, pixel);
  Position corner;
  for_axes([&](auto axis) {
    corner.at[axis.kIndex] = output.at[axis.kIndex] * axis.kInputStride + phase.first_offset[axis.kIndex];
  });
  corner.locate(sizes, group * Shape::group_c);
  corner.offset += output.image * (kRank == 3 ? int{sizes.d} : 1) * sizes.h * sizes.w * Shape::x_pitch;
  return corner;
}

/// What one column multiplies.
struct Im2colColumn {
  static constexpr u32 kTaps = Shape::depth / Shape::group_c;

  int channel;
  int turn[kRank];  ///< counts the phase's taps

  __device__ explicit Im2colColumn(u32 column)
      : channel(Shape::channels_last ? column % Shape::group_c : column / kTaps) {
    u32 tap = Shape::channels_last ? column / Shape::group_c : column % kTaps;
    for_axes([&](auto axis) {
      turn[axis.kIndex] = axis.kIndex == kRank - 1 ? tap : tap % axis.kMostTaps;
      tap /= axis.kMostTaps;
    });
  }

  __device__ bool belongs_to(const Phase& phase) const {
    bool belongs = true;
    for_axes([&](auto axis) { belongs &= axis.kPhases == 1 || turn[axis.kIndex] < phase.taps[axis.kIndex]; });
    return belongs;
  }

  /// Counting through the whole filter.
  __device__ int tap_in(const Phase& phase) const {
    int tap = 0;
    for_axes(
        [&](auto axis) { tap += (phase.first_tap[axis.kIndex] + turn[axis.kIndex] * axis.kTapStep) * axis.kTapPitch; });
    return tap;
  }

  /// From a window's corner.
  __device__ Position step(const Sizes& sizes) const {
    Position made;
    for_axes([&](auto axis) { made.at[axis.kIndex] = turn[axis.kIndex] * axis.kOffsetStep; });
    made.locate(sizes, channel);
    return made;
  }
};

__device__ inline bool is_inside(const Sizes& sizes, const Position& corner, const Position& step) {
  bool inside = true;
  for_axes([&](auto axis) {
    inside = inside && static_cast<u32>(corner.at[axis.kIndex] + step.at[axis.kIndex]) < axis.input_size(sizes);
  });
  return inside;
}
