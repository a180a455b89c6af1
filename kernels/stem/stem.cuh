// A network's first layer: few input channels, on mma.sync.
//
// Such a layer writes far more than it reads, so the work on each output must be small. A persistent block copies whole
// input rows, one tile ahead, and takes its fragments from them as they lie. Each warp keeps tile_k filters in
// registers, in an order that gives a lane neighbouring outputs, which it writes straight to the output.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/stem/fragments.cuh"

/// Through a table in shared memory, since neighbouring lanes need words of different filters. A warp fills whole rows.
__device__ inline void load_filters(Filters& filters, const Element* w, int warp_n) {
  constexpr int kWarps = kThreads / kWarpSize;
  constexpr int kRounds = ceil_div(kBlockChannels, kWarps);
  constexpr int kPasses = ceil_div(kQuads * 4, kWarpSize);

  auto* table = reinterpret_cast<u32(*)[Layout::table_pitch]>(shared_memory + Layout::table_at);
  const u32 lane = threadIdx.x % kWarpSize;
  const auto for_own_words = [&](auto visit) {
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      // The last round may repeat a row.
      const u32 row = min(round * kWarps + threadIdx.x / kWarpSize % kWarps, kBlockChannels - 1);
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) visit(round * kPasses + pass, row, pass * kWarpSize + lane);
    }
  };
  u32 held[kRounds * kPasses];
  for_own_words([&](int slot, u32 row, u32 word) {
    const int place = run_place(word / 4, word % 4);
    const auto* filter =
        reinterpret_cast<const Either<kPerWord == 2, u16, u32>::Type*>(w) + channel_of(row / 8, row % 8) * Shape::depth;
    // A load under a condition would be waited for at once.
    const auto bits = [&](int half) -> u32 {
      const bool present = word < kQuads * 4 && is_in_run(place + half);
      return filter[present ? word / 4 / kRunQuads * kRun + place + half : 0] & (present ? ~0u : 0);
    };
    held[slot] = kPerWord == 2 ? bits(0) | bits(1) << 16 : bits(0);
  });
  for_own_words([&](int slot, u32 row, u32 word) {
    if (word < kQuads * 4) table[row][word] = held[slot];
  });
  __syncthreads();
#pragma unroll
  for (int quad = 0; quad < 2 * kSteps; ++quad) {
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) {
      const u32* row = table[warp_n * Config::tile_k + j * 8 + lane / 4];
      filters[quad / 2][j][quad % 2] = quad < kQuads ? as_operand<Element>(row[quad * 4 + lane % 4]) : 0;
    }
  }
}

__device__ inline void prefetch_residual(const Element* first_channel, const Sizes& sizes, const Tile& tile) {
  constexpr u32 kLineChannels = 128 / kElementBytes;
  constexpr u32 kLines = ceil_div(kBlockChannels, kLineChannels);
  for (u32 i = threadIdx.x; i < kHalves * 8 * kLines; i += kThreads) {
    const Index pixel = pixel_in(sizes, tile, i / kLines / Config::tile_q, i / kLines % Config::tile_q);
    if (pixel >= 0) prefetch_to_l2(first_channel + pixel * Shape::residual_pitch + i % kLines * kLineChannels);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, Layout::blocks)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  constexpr u32 kSlices = Shape::k / kBlockChannels;
  constexpr int kBufferBytes = Layout::table_at / 2;
  const u32 tiles = count_tiles(sizes);
  const u32 warp = threadIdx.x / kWarpSize;
  const int warp_n = warp % Config::warps_n;
  const int first_channel = blockIdx.x % kSlices * kBlockChannels;
  const Destination destination{y, sizes, steps, first_channel + warp_n * Config::tile_k};

  wait_for_predecessor();
  release_successor();
  u32 index = blockIdx.x / kSlices;
  const auto own_tile = [&] { return tile_at(sizes, sizes.in_order(index, tiles)); };
  const auto fetch_tile = [&](int buffer) {
    load_rows(x, sizes, own_tile(), buffer);
    if constexpr (Epilogue::residual && Shape::channels_last)
      prefetch_residual(steps.residual + first_channel, sizes, own_tile());
  };
  fetch_tile(0);
  Filters filters;
  load_filters(filters, w + first_channel * Shape::depth, warp_n);
  for (int buffer = 0; index < tiles; buffer = kBufferBytes - buffer) {
    const Tile tile = own_tile();
    index += gridDim.x / kSlices;
    cp_async_commit();
    cp_async_wait<0>();
    __syncthreads();  // this tile's rows are whole, and every warp is done with the other buffer
    if (index < tiles) fetch_tile(kBufferBytes - buffer);
#pragma unroll 1
    for (u32 half = warp / Config::warps_n * 2; half < kHalves; half += 2 * Config::warps_m) {
      if constexpr (Shape::channels_last) {
        convolve_fragment(filters, destination, tile, buffer, half);
      } else {
        convolve_plane_fragment(filters, destination, tile, buffer, half);
      }
    }
  }
}
