// The input seen as the unrolled matrix of an implicit GEMM: a row for each output pixel, a column for each product of
// its sum. Columns come in the filter's own order, so the filter is a plain [k][depth] matrix in both layouts.
#pragma once

#include "kernels/device/types.cuh"

constexpr Index kImagePixels = Index{Shape::p} * Shape::q;
constexpr Index kStrideW = Shape::channels_last ? Shape::c : 1;
constexpr Index kStrideH = kStrideW * Shape::w;
constexpr Index kStrideC = Shape::channels_last ? 1 : kStrideH * Shape::h;
constexpr Index kStrideN = Index{Shape::c} * Shape::h * Shape::w;

/// A place in the input, or a step between two. A window's corner may lie in the padding.
struct alignas(16) Position {
  Index offset;
  int h;
  int w;
};

__device__ inline Position window_corner(Index pixel, int group) {
  const int h = static_cast<int>(pixel / Shape::q % Shape::p) * Shape::stride_h - Shape::pad_h;
  const int w = static_cast<int>(pixel % Shape::q) * Shape::stride_w - Shape::pad_w;
  return {pixel / kImagePixels * kStrideN + group * Shape::group_c * kStrideC + h * kStrideH + w * kStrideW, h, w};
}

__device__ inline Position step_to_column(u32 column) {
  constexpr u32 kTaps = Shape::r * Shape::s;
  const u32 tap = Shape::channels_last ? column / Shape::group_c : column % kTaps;
  const int channel = Shape::channels_last ? column % Shape::group_c : column / kTaps;
  const int h = tap / Shape::s * Shape::dilation_h;
  const int w = tap % Shape::s * Shape::dilation_w;
  return {channel * kStrideC + h * kStrideH + w * kStrideW, h, w};
}

__device__ inline bool is_inside(const Position& corner, const Position& step) {
  return static_cast<u32>(corner.h + step.h) < Shape::h && static_cast<u32>(corner.w + step.w) < Shape::w;
}
