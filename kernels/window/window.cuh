// Stems, output heads and narrow groups: fp16 and bf16, channels last, on mma.sync.
//
// With few channels on one side, an implicit GEMM spends its time fetching each input once for every tap. Here a
// persistent block keeps its tile_k filters in shared memory, loads the window under tile_p by tile_q outputs once, and
// builds every tap's fragments from that. A deep input comes in `chunks` parts. No product mixes two groups, so an Inf
// or a NaN stays in its own.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/pairs.cuh"
#include "kernels/window/product.cuh"

__device__ inline void finish_sums(Accumulators& accumulators, const Sizes& sizes, const StepTensors& steps,
                                   const Tile& tile, int first_channel, int job) {
  const int group_start = first_channel + job / kGroupJobs * kBlockGroupK;
#pragma unroll
  for (int row = 0; row < 2 * kRowBlocks; ++row) {
    const int p = tile.p + fragment_pixel(row) / Config::tile_q;
    const int q = tile.q + fragment_pixel(row) % Config::tile_q;
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) {
      const int channel = group_start + job % kGroupJobs * kColumnBlocks * 8 + j * 8 + threadIdx.x % 4 * 2;
      const OutputPair<kBlockGroupK % 2 == 0> pair{place_of(sizes, pixel_at(sizes, tile.image, p, q)),
                                                   p < sizes.p && q < sizes.q, channel, group_start + kBlockGroupK};
      pair.finish(&accumulators[row / 2][j][row % 2 * 2], steps);
    }
  }
}

__device__ inline void stage_sums(const Accumulators& accumulators, int job) {
  const int channel = job % kGroupJobs * kColumnBlocks * 8 + threadIdx.x % 4 * 2;
  const int pixels = kTilePixels - fragment_pixel(0);  // from this lane's first on, as are the channels
  const int channels = kBlockGroupK - channel;
  char* first = shared_memory + Layout::outputs_at + fragment_pixel(0) * Layout::output_bytes +
                (job / kGroupJobs * kBlockGroupK + channel) * 2;
#pragma unroll
  for (int row = 0; row < 2 * kRowBlocks; ++row) {
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) {
      if (row * 8 >= pixels || j * 8 >= channels) continue;
      char* target = first + row * 8 * Layout::output_bytes + j * 16;
      const u32 pair =
          pack(Element{}, accumulators[row / 2][j][row % 2 * 2], accumulators[row / 2][j][row % 2 * 2 + 1]);
      if (kBlockGroupK % 2 == 0) {
        *reinterpret_cast<u32*>(target) = pair;
      } else {
        reinterpret_cast<u16*>(target)[0] = pair;
        if (j * 8 + 1 < channels) reinterpret_cast<u16*>(target)[1] = pair >> 16;
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, Layout::blocks)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  constexpr u32 kSlices = Shape::k / Config::tile_k;
  const u32 tiles = count_tiles(sizes);
  const int first_channel = blockIdx.x % kSlices * Config::tile_k;
  const int first_group = first_channel / Shape::group_k;
  const int first_job = threadIdx.x / kWarpSize / Config::warps_m;
  const Corners corners;
  const auto tile_in = [&](u32 turn) { return tile_at(sizes, sizes.in_order(turn, tiles)); };

  wait_for_predecessor();
  release_successor();
  u32 index = blockIdx.x / kSlices;
  load_window(x, sizes, tile_in(index), first_group, 0, 0);
  load_filters(w, first_channel);
  constexpr int kLastBuffer = (Config::buffers - 1) * kWindowRows * Layout::row_bytes;
  for (int buffer = 0; index < tiles; buffer = kLastBuffer - buffer) {
    const u32 next = index + gridDim.x / kSlices;
    Accumulators accumulators;
#pragma unroll 1
    for (int chunk = 0; chunk < Config::chunks; ++chunk) {
      cp_async_commit();
      cp_async_wait<0>();
      __syncthreads();  // the window is whole, and the last tile's outputs have left
      if (Config::buffers == 2 && next < tiles)
        load_window(x, sizes, tile_in(next), first_group, 0, kLastBuffer - buffer);

      // With several chunks a warp has one job, whose sums carry over.
#pragma unroll 1
      for (int job = first_job; job < kJobs; job += Config::warps_n) {
        if (chunk == 0) clear(accumulators);
        if constexpr (Layout::by_matrices) {
          multiply_by_ldmatrix(accumulators, corners, job, chunk, buffer);
        } else {
          multiply_by_quads(accumulators, corners, job, chunk, buffer);
        }
        if (chunk < Config::chunks - 1) continue;
        if constexpr (kHasEpilogue) finish_sums(accumulators, sizes, steps, tile_in(index), first_channel, job);
        stage_sums(accumulators, job);
      }
      __syncthreads();
      if (chunk + 1 < Config::chunks) load_window(x, sizes, tile_in(index), first_group, chunk + 1, 0);
    }
    if (Config::buffers == 1 && next < tiles) load_window(x, sizes, tile_in(next), first_group, 0, 0);
    store_tile(y, sizes, tile_in(index), first_channel);
    index = next;
  }
}
