// Stems, output heads and narrow groups: fp16 and bf16, channels last, on mma.sync.
//
// With few channels on one side, an implicit GEMM spends its time fetching each input once for every tap. Here a
// persistent block keeps its tile_k filters in shared memory, loads the window under tile_p by tile_q outputs once, and
// builds every tap's fragments from that. A deep input comes in `chunks` parts. No product mixes two groups, so an Inf
// or a NaN stays in its own.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/pairs.cuh"
#include "kernels/window/tiles.cuh"

constexpr int kRowBlocks = ceil_div(kTilePixels, 16 * Config::warps_m);
constexpr int kColumnBlocks = Layout::column_blocks;
/// A job is up to kColumnBlocks * 8 channels of one group. The warps_n warps of a row take them in turns.
constexpr int kGroupJobs = ceil_div(kBlockGroupK, kColumnBlocks * 8);
constexpr int kJobs = kBlockGroups * kGroupJobs;
constexpr int kDepthQuads = kTaps * kChunkQuads;

using Sums = float[kRowBlocks][kColumnBlocks][4];

__device__ inline void clear(Sums& sums) {
#pragma unroll
  for (int i = 0; i < kRowBlocks * kColumnBlocks * 4; ++i)
    sums[i / 4 / kColumnBlocks][i / 4 % kColumnBlocks][i % 4] = 0;
}

/// The tile's pixel that this lane holds in each eight rows of its warp's fragments. It may lie past the tile.
__device__ inline u32 fragment_pixel(int row) {
  return threadIdx.x / kWarpSize % Config::warps_m * kRowBlocks * 16 + row * 8 + threadIdx.x % kWarpSize / 4;
}

__device__ constexpr int window_offset(int quad) {
  const int tap = quad / kChunkQuads;
  return tap / Shape::s * Shape::dilation_h * Layout::row_bytes +
         tap % Shape::s * Shape::dilation_w * Layout::pixel_bytes + quad % kChunkQuads * kQuadBytes;
}

__device__ constexpr int filter_offset(int quad) {
  return (quad / kChunkQuads * kGroupQuads + quad % kChunkQuads) * kQuadBytes;
}

/// This lane's of four quads' offsets, which are constants. Mostly they are evenly spaced, and cost nothing.
template <int (*kOffset)(int)>
__device__ int own_offset(int first_quad, int own) {
  const auto at = [&](int i) { return kOffset(smaller(first_quad + i, kDepthQuads - 1)); };
  const int step = at(1) - at(0);
  if (at(2) - at(1) == step && at(3) - at(2) == step) return at(0) + own * step;
  return own < 2 ? (own == 0 ? at(0) : at(1)) : (own == 2 ? at(2) : at(3));
}

/// A product's 16 columns may come in any order that both operands share, so each lane of four takes one whole quad.
__device__ inline void multiply(Sums& sums, const int (&corners)[2 * kRowBlocks], int job, int chunk, int buffer) {
  const int own = threadIdx.x % 4;
  const int group = job / kGroupJobs;
  int filters[kColumnBlocks];
#pragma unroll
  for (int j = 0; j < kColumnBlocks; ++j) {
    const int channel = min(
        job % kGroupJobs * kColumnBlocks * 8 + j * 8 + static_cast<int>(threadIdx.x % kWarpSize / 4), kBlockGroupK - 1);
    filters[j] =
        Layout::filters_at + (group * kBlockGroupK + channel) * Layout::filter_bytes + chunk * kChunkQuads * kQuadBytes;
  }
#pragma unroll
  for (int quad = 0; quad < kDepthQuads; quad += 4) {
    const bool is_present = quad + 4 <= kDepthQuads || quad + own < kDepthQuads;
    const int window = buffer + group * kChunkQuads * kQuadBytes + own_offset<window_offset>(quad, own);
    Quad weights[kColumnBlocks];
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j)
      weights[j] = is_present ? quad_at(filters[j] + own_offset<filter_offset>(quad, own)) : Quad{};
#pragma unroll
    for (int i = 0; i < kRowBlocks; ++i) {
      const Quad upper = is_present ? quad_at(corners[2 * i] + window) : Quad{};
      const Quad lower = is_present ? quad_at(corners[2 * i + 1] + window) : Quad{};
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j)
        mma(Element{}, sums[i][j], {upper.at[0], lower.at[0], upper.at[1], lower.at[1]}, weights[j].at);
    }
  }
}

__device__ inline void finish_sums(Sums& sums, const Addends& addends, const Tile& tile, int first_channel, int job) {
  const int group_start = first_channel + job / kGroupJobs * kBlockGroupK;
#pragma unroll
  for (int row = 0; row < 2 * kRowBlocks; ++row) {
    const int p = tile.p + fragment_pixel(row) / Config::tile_q;
    const int q = tile.q + fragment_pixel(row) % Config::tile_q;
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) {
      const int channel = group_start + job % kGroupJobs * kColumnBlocks * 8 + j * 8 + threadIdx.x % 4 * 2;
      const OutputPair<kBlockGroupK % 2 == 0> pair{output_offset((Index{tile.image} * Shape::p + p) * Shape::q + q),
                                                   p < Shape::p && q < Shape::q, channel, group_start + kBlockGroupK};
      pair.finish(&sums[row / 2][j][row % 2 * 2], addends);
    }
  }
}

__device__ inline void stage_sums(const Sums& sums, int job) {
#pragma unroll
  for (int row = 0; row < 2 * kRowBlocks; ++row) {
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) {
      const int channel = job % kGroupJobs * kColumnBlocks * 8 + j * 8 + threadIdx.x % 4 * 2;
      if (fragment_pixel(row) >= kTilePixels || channel >= kBlockGroupK) continue;
      char* target = shared_memory + Layout::outputs_at + fragment_pixel(row) * Layout::output_bytes +
                     (job / kGroupJobs * kBlockGroupK + channel) * 2;
      const u32 pair = pack(Element{}, sums[row / 2][j][row % 2 * 2], sums[row / 2][j][row % 2 * 2 + 1]);
      if (kBlockGroupK % 2 == 0) {
        *reinterpret_cast<u32*>(target) = pair;
      } else {
        reinterpret_cast<u16*>(target)[0] = pair;
        if (channel + 1 < kBlockGroupK) reinterpret_cast<u16*>(target)[1] = pair >> 16;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, Layout::blocks)
    convolve(const Element* x, const Element* w, Element* y, i64 pixels, Addends addends) {
  constexpr u32 kSlices = Shape::k / Config::tile_k;
  const u32 tiles = OutputTiles::count(pixels);
  const int first_channel = blockIdx.x % kSlices * Config::tile_k;
  const int first_group = first_channel / Shape::group_k;
  const int first_job = threadIdx.x / kWarpSize / Config::warps_m;
  int corners[2 * kRowBlocks];
#pragma unroll
  for (int row = 0; row < 2 * kRowBlocks; ++row) {
    const u32 pixel = min(fragment_pixel(row), kTilePixels - 1);
    corners[row] = pixel / Config::tile_q * Shape::stride_h * Layout::row_bytes +
                   pixel % Config::tile_q * Shape::stride_w * Layout::pixel_bytes;
  }

  wait_for_predecessor();
  release_successor();
  u32 index = blockIdx.x / kSlices;
  load_window(x, OutputTiles::at(index), first_group, 0, 0);
  load_filters(w, first_channel);
  constexpr int kLastBuffer = (Config::buffers - 1) * kWindowRows * Layout::row_bytes;
  for (int buffer = 0; index < tiles; buffer = kLastBuffer - buffer) {
    const u32 next = index + gridDim.x / kSlices;
    Sums sums;
#pragma unroll 1
    for (int chunk = 0; chunk < Config::chunks; ++chunk) {
      commit_copies();
      wait_for_copies<0>();
      __syncthreads();  // the window is whole, and the last tile's outputs have left
      if (Config::buffers == 2 && next < tiles)
        load_window(x, OutputTiles::at(next), first_group, 0, kLastBuffer - buffer);

      // With several chunks a warp has one job, whose sums carry over.
#pragma unroll 1
      for (int job = first_job; job < kJobs; job += Config::warps_n) {
        if (chunk == 0) clear(sums);
        multiply(sums, corners, job, chunk, buffer);
        if (chunk < Config::chunks - 1) continue;
        if constexpr (kHasEpilogue) finish_sums(sums, addends, OutputTiles::at(index), first_channel, job);
        stage_sums(sums, job);
      }
      __syncthreads();
      if (chunk + 1 < Config::chunks) load_window(x, OutputTiles::at(index), first_group, chunk + 1, 0);
    }
    if (Config::buffers == 1 && next < tiles) load_window(x, OutputTiles::at(next), first_group, 0, 0);
    store_tile(y, OutputTiles::at(index), first_channel);
    index = next;
  }
}
