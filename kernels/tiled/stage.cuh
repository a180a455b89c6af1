// One step's tiles in shared memory.
#pragma once

#include "kernels/device/types.cuh"

constexpr int kThreads = Config::warps_m * Config::warps_n * kWarpSize;

/// Each operand keeps the direction that is contiguous in global memory.
constexpr bool kInputAlongDepth = Layout::input_along_depth;
constexpr bool kFilterAlongDepth = Layout::filter_along_depth;

/// Its lines are padded, so that a warp's reads fall in different banks.
template <class T, int kRows, bool kAlongDepth>
struct alignas(16) OperandTile {
  static constexpr int kPitch = kAlongDepth ? Config::tile_k + 16 / sizeof(T) : kRows + 8;

  T elements[(kAlongDepth ? kRows : Config::tile_k) * kPitch];

  __device__ T& operator()(int row, int column) {
    return elements[kAlongDepth ? row * kPitch + column : column * kPitch + row];
  }
};

/// In a weight gradient, `y` takes the filter's place.
template <class T>
struct StageOf {
  OperandTile<T, Config::tile_m, kInputAlongDepth> input;
  OperandTile<T, Config::tile_n, kFilterAlongDepth> filter;
};

using Stage = StageOf<Element>;
