// The input seen as the unrolled matrix of an implicit GEMM: a row for each output pixel, a column for each product of
// its sum. Columns come in the filter's own order, so the filter is a plain [k][depth] matrix in both layouts.
#pragma once

#include "kernels/device/sizes.cuh"

/// A place in the input, or a step between two. A window's corner may lie in the padding.
struct alignas(16) Position {
  Index offset;
  int h;
  int w;
};

__device__ inline Position position_at(const Sizes& sizes, int channel, int h, int w) {
  if (Shape::channels_last) return {(Index{h} * sizes.w + w) * Shape::x_pitch + channel, h, w};
  return {(Index{channel} * sizes.h + h) * sizes.w + w, h, w};
}

__device__ inline Position window_corner(const Sizes& sizes, Index pixel, int group) {
  const Index row = sizes.q.quotient(pixel);
  Position corner = position_at(sizes, group * Shape::group_c,
                                static_cast<int>(sizes.p.remainder(row)) * Shape::stride_h - Shape::pad_h,
                                static_cast<int>(sizes.q.remainder(pixel)) * Shape::stride_w - Shape::pad_w);
  corner.offset += sizes.p.quotient(row) * sizes.h * sizes.w * Shape::x_pitch;
  return corner;
}

__device__ inline Position step_to_column(const Sizes& sizes, u32 column) {
  constexpr u32 kTaps = Shape::r * Shape::s;
  const u32 tap = Shape::channels_last ? column / Shape::group_c : column % kTaps;
  const int channel = Shape::channels_last ? column % Shape::group_c : column / kTaps;
  return position_at(sizes, channel, tap / Shape::s * Shape::dilation_h, tap % Shape::s * Shape::dilation_w);
}

__device__ inline bool is_inside(const Sizes& sizes, const Position& corner, const Position& step) {
  return static_cast<u32>(corner.h + step.h) < sizes.h && static_cast<u32>(corner.w + step.w) < sizes.w;
}
