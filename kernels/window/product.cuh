// A warp's products, from the window and the filters in shared memory.
#pragma once

#include "kernels/window/tiles.cuh"

constexpr int kRowBlocks = ceil_div(kTilePixels, 16 * Config::warps_m);
constexpr int kColumnBlocks = Layout::column_blocks;
/// A job is up to kColumnBlocks * 8 channels of one group. The warps_n warps of a row take them in turns.
constexpr int kGroupJobs = ceil_div(kBlockGroupK, kColumnBlocks * 8);
constexpr int kJobs = kBlockGroups * kGroupJobs;
constexpr int kDepthQuads = kTaps * kChunkQuads;

using Accumulators = float[kRowBlocks][kColumnBlocks][4];

__device__ inline void clear(Accumulators& accumulators) {
#pragma unroll
  for (int i = 0; i < kRowBlocks * kColumnBlocks * 4; ++i)
    accumulators[i / 4 / kColumnBlocks][i / 4 % kColumnBlocks][i % 4] = 0;
}

/// The tile's pixel that this lane holds in each eight rows of its warp's fragments. It may lie past the tile.
__device__ inline u32 fragment_pixel(int row) {
  return threadIdx.x / kWarpSize % Config::warps_m * kRowBlocks * 16 + row * 8 + threadIdx.x % kWarpSize / 4;
}

__device__ constexpr int window_offset(int quad) {
  const int tap = quad / kChunkQuads;
  return tap / Shape::s * Shape::dilation_h * Layout::row_bytes + column_offset(tap % Shape::s * Shape::dilation_w) +
         quad % kChunkQuads * kQuadBytes;
}

__device__ constexpr int filter_offset(int quad) {
  return (quad / kChunkQuads * kGroupQuads + quad % kChunkQuads) * kQuadBytes;
}

/// This lane's of up to four quads' offsets, which are constants. Mostly they are evenly spaced, and cost nothing.
template <int (*kOffset)(int)>
__device__ int own_offset(int first_quad, int count, int own) {
  const auto at = [&](int i) { return kOffset(first_quad + smaller(i, count - 1)); };
  const int step = at(1) - at(0);
  if ((count < 3 || at(2) - at(1) == step) && (count < 4 || at(3) - at(2) == step)) return at(0) + own * step;
  return own < 2 ? (own == 0 ? at(0) : at(1)) : (own == 2 ? at(2) : at(3));
}

/// Where the windows start whose addresses this lane gives: one for each fragment with ldmatrix, else two.
struct Corners {
  static constexpr int kCount = Layout::by_matrices ? kRowBlocks : 2 * kRowBlocks;
  int at[kCount];

  __device__ Corners() {
    const u32 lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const u32 pixel =
          min(Layout::by_matrices ? fragment_pixel(2 * i) - lane / 4 + lane % 16 : fragment_pixel(i), kTilePixels - 1);
      at[i] = pixel / Config::tile_q * Shape::stride_h * Layout::row_bytes +
              pixel % Config::tile_q * (Shape::stride_w / kPhases) * Layout::pixel_bytes;
    }
  }
};

/// Of one of the job's channels. Past the group's end, it repeats the last.
__device__ inline int filter_start(int job, int channel, int chunk) {
  const int in_group = min(job % kGroupJobs * kColumnBlocks * 8 + channel, kBlockGroupK - 1);
  return Layout::filters_at + (job / kGroupJobs * kBlockGroupK + in_group) * Layout::filter_bytes +
         chunk * kChunkQuads * kQuadBytes;
}

/// For a multiple of 8 channels, which ldmatrix takes two quads at a time.
__device__ inline void multiply_by_ldmatrix(Accumulators& accumulators, const Corners& corners, int job, int chunk,
                                            int buffer) {
  const u32 lane = threadIdx.x % kWarpSize;
  const u32 start = shared_address(shared_memory);
#pragma unroll
  for (int quad = 0; quad < kDepthQuads; quad += 4) {
    const bool is_whole = quad + 4 <= kDepthQuads;
    const int second = is_whole ? quad + 2 : quad;
    const u32 window = start + buffer + job / kGroupJobs * kChunkQuads * kQuadBytes +
                       (lane < 16 ? window_offset(quad) : window_offset(second));
    u32 weights[kColumnBlocks][2];
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) {
      ldmatrix(weights[j], start + filter_start(job, j * 8 + lane % 8, chunk) +
                               (lane % 16 < 8 ? filter_offset(quad) : filter_offset(second)));
      if (!is_whole) weights[j][1] = 0;
    }
#pragma unroll
    for (int i = 0; i < kRowBlocks; ++i) {
      u32 inputs[4];
      ldmatrix(inputs, window + corners.at[i]);
      if (!is_whole) inputs[2] = inputs[3] = 0;
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j) mma(Element{}, accumulators[i][j], inputs, weights[j]);
    }
  }
}

/// A product's 16 columns may come in any order that both operands share, so each lane of four takes one whole quad.
__device__ inline void multiply_by_quads(Accumulators& accumulators, const Corners& corners, int job, int chunk,
                                         int buffer) {
  constexpr int kSteps = ceil_div(kDepthQuads, 4);
  // Quads from two rows of the filter meet in the banks, so a product keeps to one row where that takes no more of
  // them.
  constexpr int kRowQuads = Shape::s * kChunkQuads;
  constexpr int kLineQuads = Shape::r * ceil_div(kRowQuads, 4) == kSteps ? kRowQuads : kDepthQuads;
  constexpr int kLineSteps = ceil_div(kLineQuads, 4);
  const int own = threadIdx.x % 4;
  const int group = job / kGroupJobs;
  int filters[kColumnBlocks];
#pragma unroll
  for (int j = 0; j < kColumnBlocks; ++j) filters[j] = filter_start(job, j * 8 + threadIdx.x % kWarpSize / 4, chunk);
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const int in_line = step % kLineSteps * 4;
    const int quad = step / kLineSteps * kLineQuads + in_line;
    const int count = smaller(kLineQuads - in_line, 4);
    const bool is_present = count == 4 || own < count;
    const int window = buffer + group * kChunkQuads * kQuadBytes + own_offset<window_offset>(quad, count, own);
    Quad weights[kColumnBlocks];
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j)
      weights[j] = is_present ? quad_at(filters[j] + own_offset<filter_offset>(quad, count, own)) : Quad{};
#pragma unroll
    for (int i = 0; i < kRowBlocks; ++i) {
      const Quad upper = is_present ? quad_at(corners.at[2 * i] + window) : Quad{};
      const Quad lower = is_present ? quad_at(corners.at[2 * i + 1] + window) : Quad{};
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j)
        mma(Element{}, accumulators[i][j], {upper.at[0], lower.at[0], upper.at[1], lower.at[1]}, weights[j].at);
    }
  }
}
