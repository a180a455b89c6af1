// One step's tiles in shared memory.
#pragma once

#include "kernels/device/types.cuh"

constexpr int kThreads = Config::warps_m * Config::warps_n * kWarpSize;

template <class T>
struct alignas(16) StageOf {
  // The input keeps the direction that is contiguous in global memory. Rows are padded so that a warp's reads fall in
  // different banks.
  static constexpr int kDepthPitch = Config::tile_k + 16 / sizeof(T);
  static constexpr int kPixelPitch = Config::tile_m + 8;

  T inputs[Shape::channels_last ? Config::tile_m * kDepthPitch : Config::tile_k * kPixelPitch];
  T filters[Config::tile_n * kDepthPitch];

  __device__ T& input(int pixel, int column) {
    return inputs[Shape::channels_last ? pixel * kDepthPitch + column : column * kPixelPitch + pixel];
  }
  __device__ T& filter(int channel, int column) { return filters[channel * kDepthPitch + column]; }
};

using Stage = StageOf<Element>;
