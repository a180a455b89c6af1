// A network's first layer: few input channels, channels last, on mma.sync.
//
// Such a layer writes far more than it reads, so the work on each output must be small. A persistent block copies whole
// input rows, one tile ahead, and takes its fragments from them as they lie. Each warp keeps tile_k filters in
// registers, in an order that gives a lane neighbouring channels, which it writes straight to the output.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"
#include "kernels/stem/rows.cuh"

constexpr int kSteps = ceil_div(kQuads, 2);
constexpr int kColumnBlocks = Config::tile_k / 8;
constexpr int kBlockChannels = Config::tile_k * Config::warps_n;
/// A lane's channels in this many column blocks are neighbours: up to 16 bytes.
constexpr int kJoined = widest_piece<Element>(2 * kColumnBlocks) / 2;
/// Eight pixels of one output row are half of a fragment.
constexpr u32 kRowHalves = Config::tile_q / 8;
constexpr u32 kHalves = Config::tile_p * kRowHalves;

using Filters = u32[kSteps][kColumnBlocks][2];

__device__ inline int channel_of(u32 block, u32 column) {
  return block / kJoined * 8 * kJoined + column / 2 * 2 * kJoined + block % kJoined * 2 + column % 2;
}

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
      filters[quad / 2][j][quad % 2] = quad < kQuads ? as_factor<Element>(row[quad * 4 + lane % 4]) : 0;
    }
  }
}

struct Destination {
  Element* y;
  Addends addends;
  int first_channel;  ///< of the warp

  /// Both pixels are finished before either is stored, so that their loads overlap. A negative one is not there.
  __device__ void write(const float (&sums)[kColumnBlocks][4], const Index (&pixels)[2]) const {
    constexpr int kCount = 2 * kJoined;
    constexpr int kRuns = kColumnBlocks / kJoined;
    const auto channel = [&](int i) { return first_channel + channel_of(i % kRuns * kJoined, threadIdx.x % 4 * 2); };
    const auto offset = [&](int i) { return pixels[i / kRuns] * Shape::k + channel(i); };
    Vector<float, kCount> runs[2 * kRuns];
#pragma unroll
    for (int i = 0; i < 2 * kRuns; ++i) {
#pragma unroll
      for (int j = 0; j < kCount; ++j) runs[i].at[j] = sums[i % kRuns * kJoined + j / 2][i / kRuns * 2 + j % 2];
      finish<kCount>(runs[i].at, addends, channel(i), offset(i), pixels[i / kRuns] >= 0);
    }
#pragma unroll
    for (int i = 0; i < 2 * kRuns; ++i) {
      if (pixels[i / kRuns] >= 0) Packed<Element, kCount>::store(y + offset(i), runs[i]);
    }
  }
};

/// Negative outside the image.
__device__ inline Index pixel_in(const Tile& tile, int row, int column) {
  const bool is_inside = tile.p + row < Shape::p && tile.q + column < Shape::q;
  return is_inside ? (Index{tile.image} * Shape::p + tile.p + row) * Shape::q + tile.q + column : -1;
}

__device__ inline void prefetch_residual(const Element* first_channel, const Tile& tile) {
  constexpr u32 kLineChannels = 128 / kElementBytes;
  constexpr u32 kLines = ceil_div(kBlockChannels, kLineChannels);
  for (u32 i = threadIdx.x; i < kHalves * 8 * kLines; i += kThreads) {
    const Index pixel = pixel_in(tile, i / kLines / Config::tile_q, i / kLines % Config::tile_q);
    if (pixel >= 0) prefetch_to_l2(first_channel + pixel * Shape::k + i % kLines * kLineChannels);
  }
}

__device__ inline void convolve_fragment(const Filters& filters, const Destination& destination, const Tile& tile,
                                         int buffer, u32 first_half) {
  const auto row = [&](int half) -> int { return min(first_half + half, kHalves - 1) / kRowHalves; };
  const auto column = [&](int half) -> int {
    return (first_half + half) % kRowHalves * 8 + threadIdx.x % kWarpSize / 4;
  };
  const WindowWords upper(buffer, row(0), column(0));
  const WindowWords lower(buffer, row(1), column(1));
  float sums[kColumnBlocks][4] = {};
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    const u32 inputs[4] = {upper[2 * step], lower[2 * step], upper[2 * step + 1], lower[2 * step + 1]};
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) mma(Element{}, sums[j], inputs, filters[step][j]);
  }
  destination.write(
      sums, {pixel_in(tile, row(0), column(0)), first_half + 1 < kHalves ? pixel_in(tile, row(1), column(1)) : -1});
}

extern "C" __global__ void __launch_bounds__(kThreads, Layout::blocks)
    convolve(const Element* x, const Element* w, Element* y, i64 pixels, Addends addends) {
  constexpr u32 kSlices = Shape::k / kBlockChannels;
  constexpr int kBufferBytes = Layout::rows * Layout::row_bytes;
  const u32 tiles = OutputTiles::count(pixels);
  const u32 warp = threadIdx.x / kWarpSize;
  const int warp_n = warp % Config::warps_n;
  const int first_channel = blockIdx.x % kSlices * kBlockChannels;
  const Destination destination{y, addends, first_channel + warp_n * Config::tile_k};

  wait_for_predecessor();
  release_successor();
  u32 index = blockIdx.x / kSlices;
  const auto fetch_tile = [&](int buffer) {
    load_rows(x, OutputTiles::at(index), buffer);
    if constexpr (Epilogue::residual) prefetch_residual(addends.residual + first_channel, OutputTiles::at(index));
  };
  fetch_tile(0);
  Filters filters;
  load_filters(filters, w + first_channel * Shape::depth, warp_n);
  for (int buffer = 0; index < tiles; buffer = kBufferBytes - buffer) {
    const Tile tile = OutputTiles::at(index);
    index += gridDim.x / kSlices;
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();  // this tile's rows are whole, and every warp is done with the other buffer
    if (index < tiles) fetch_tile(kBufferBytes - buffer);
#pragma unroll 1
    for (u32 half = warp / Config::warps_n * 2; half < kHalves; half += 2 * Config::warps_m)
      convolve_fragment(filters, destination, tile, buffer, half);
  }
}
