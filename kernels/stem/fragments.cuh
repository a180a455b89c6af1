// A warp's products for 16 output pixels, and their way to the output.
#pragma once

#include "kernels/device/epilogue.cuh"
#include "kernels/stem/rows.cuh"

constexpr int kSteps = ceil_div(kQuads, 2);
constexpr int kColumnBlocks = Config::tile_k / 8;
constexpr int kBlockChannels = Config::tile_k * Config::warps_n;
/// A lane's channels in this many column blocks are neighbours: up to 16 bytes.
constexpr int kJoined = Shape::channels_last ? widest_piece<Element>(2 * kColumnBlocks) / 2 : 1;
/// Eight pixels of one output row are half of a fragment.
constexpr u32 kRowHalves = Config::tile_q / 8;
constexpr u32 kHalves = Config::tile_p * kRowHalves;

using Filters = u32[kSteps][kColumnBlocks][2];

__device__ inline int channel_of(u32 block, u32 column) {
  return block / kJoined * 8 * kJoined + column / 2 * 2 * kJoined + block % kJoined * 2 + column % 2;
}

struct Destination {
  Element* y;
  const Sizes& sizes;
  StepTensors steps;
  int first_channel;  ///< of the warp

  /// Both pixels are finished before either is stored, so that their loads overlap. A negative one is not there.
  __device__ void write(const float (&accumulators)[kColumnBlocks][4], const Index (&pixels)[2]) const {
    constexpr int kCount = 2 * kJoined;
    constexpr int kRuns = kColumnBlocks / kJoined;
    const auto channel = [&](int i) { return first_channel + channel_of(i % kRuns * kJoined, threadIdx.x % 4 * 2); };
    const auto offset = [&](int i, int pitch) { return pixels[i / kRuns] * pitch + channel(i); };
    Vector<float, kCount> runs[2 * kRuns];
#pragma unroll
    for (int i = 0; i < 2 * kRuns; ++i) {
#pragma unroll
      for (int j = 0; j < kCount; ++j) runs[i].at[j] = accumulators[i % kRuns * kJoined + j / 2][i / kRuns * 2 + j % 2];
      finish<kCount>(runs[i].at, steps, channel(i), offset(i, Shape::residual_pitch), pixels[i / kRuns] >= 0);
    }
#pragma unroll
    for (int i = 0; i < 2 * kRuns; ++i) {
      if (pixels[i / kRuns] >= 0) Packed<Element, kCount>::store(y + offset(i, Shape::y_pitch), runs[i]);
    }
  }

  /// With channels first, a lane has four neighbouring pixels, from column `q` on, of one channel in each eight.
  template <int kWidth>
  __device__ void write_planes(const float (&accumulators)[kColumnBlocks][4], const Tile& tile, int p, int q) const {
    const int channel = first_channel + threadIdx.x % kWarpSize / 4;
    const TileDepth own(sizes, tile);
    const auto offset = [&](int block, int pitch) {
      return (Index{own.image} * pitch + channel) * sizes.positions + (Index{own.o} * sizes.p + p) * sizes.q + q +
             block * 8 * sizes.positions;
    };
#pragma unroll
    for (int pixel = 0; pixel < 4; pixel += kWidth) {
      if (p >= sizes.p || q + pixel >= sizes.q) continue;
      Vector<float, kWidth> runs[kColumnBlocks];
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j) {
#pragma unroll
        for (int i = pixel; i < pixel + kWidth; ++i)
          runs[j].at[i - pixel] = accumulators[j / 2 * 2 + i / 2][j % 2 * 2 + i % 2];
        finish_within_channel<kWidth>(runs[j].at, steps, channel + j * 8, offset(j, Shape::residual_pitch) + pixel);
      }
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j)
        Packed<Element, kWidth>::store(y + offset(j, Shape::y_pitch) + pixel, runs[j]);
    }
  }
};

/// Negative outside the image.
__device__ inline Index pixel_in(const Sizes& sizes, const Tile& tile, int row, int column) {
  const bool is_inside = tile.p + row < sizes.p && tile.q + column < sizes.q;
  return is_inside ? pixel_at(sizes, tile.image, tile.p + row, tile.q + column) : -1;
}

__device__ inline void convolve_fragment(const Filters& filters, const Destination& destination, const Tile& tile,
                                         int buffer, u32 first_half) {
  const auto row = [&](int half) -> int { return min(first_half + half, kHalves - 1) / kRowHalves; };
  const auto column = [&](int half) -> int {
    return (first_half + half) % kRowHalves * 8 + threadIdx.x % kWarpSize / 4;
  };
  const WindowWords upper(buffer, row(0), column(0));
  const WindowWords lower(buffer, row(1), column(1));
  float accumulators[kColumnBlocks][4] = {};
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const u32 inputs[4] = {upper[2 * step], lower[2 * step], upper[2 * step + 1], lower[2 * step + 1]};
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) mma(Element{}, accumulators[j], inputs, filters[step][j]);
  }
  destination.write(accumulators,
                    {pixel_in(destination.sizes, tile, row(0), column(0)),
                     first_half + 1 < kHalves ? pixel_in(destination.sizes, tile, row(1), column(1)) : -1});
}

/// For channels first. The filters are the product's rows here, and its columns are so ordered that a lane's pixels are
/// neighbours.
__device__ inline void convolve_plane_fragment(const Filters& filters, const Destination& destination, const Tile& tile,
                                               int buffer, u32 first_half) {
  const u32 lane = threadIdx.x % kWarpSize;
  const int row = first_half / kRowHalves;
  const int first_column = first_half % kRowHalves * 8;
  const int column = first_column + lane / 8 * 4 + lane / 4 % 2;
  const WindowWords windows[2] = {{buffer, row, column}, {buffer, row, column + 2}};
  float accumulators[kColumnBlocks][4] = {};
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const u32 inputs[2] = {windows[half][2 * step], windows[half][2 * step + 1]};
#pragma unroll
      for (int j = 1; j < kColumnBlocks; j += 2) {
        const auto& upper = filters[step][j - 1];
        const auto& lower = filters[step][j];
        mma(Element{}, accumulators[j - 1 + half], {upper[0], lower[0], upper[1], lower[1]}, inputs);
      }
    }
  }
  with_widest_piece<Element, 4>(destination.sizes.q, [&](auto width) {
    destination.write_planes<width.value>(accumulators, tile, tile.p + row, tile.q + first_column + lane % 4 * 4);
  });
}
