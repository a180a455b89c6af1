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
constexpr int kJoined = smaller(kColumnBlocks & -kColumnBlocks, 2 * kPerWord);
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
    const Element* first =
        w + channel_of(row / 8, row % 8) * Shape::depth + (static_cast<int>(word / 4 / kRunQuads) * kRun + place);
    const auto bits = [&](int half) -> u32 {
      using Bits = Either<kPerWord == 2, u16, u32>::Type;
      return word < kQuads * 4 && is_in_run(place + half) ? reinterpret_cast<const Bits*>(first)[half] : 0;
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

  __device__ void write(const float (&sums)[kColumnBlocks][4], int half, Index pixel) const {
    constexpr int kCount = 2 * kJoined;
    Vector<float, kCount> runs[kColumnBlocks / kJoined];
    const int own_channel = first_channel + channel_of(0, threadIdx.x % 4 * 2);
    const Index own = pixel * Shape::k + own_channel;
#pragma unroll
    for (int run = 0; run < kColumnBlocks / kJoined; ++run) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) runs[run].at[i] = sums[run * kJoined + i / 2][half * 2 + i % 2];
      finish<kCount>(runs[run].at, addends, own_channel + run * 4 * kCount, own + run * 4 * kCount);
    }
#pragma unroll
    for (int run = 0; run < kColumnBlocks / kJoined; ++run)
      Packed<Element, kCount>::store(y + own + run * 4 * kCount, runs[run]);
  }
};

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
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const int p = tile.p + row(half);
    const int q = tile.q + column(half);
    if (first_half + half < kHalves && p < Shape::p && q < Shape::q)
      destination.write(sums, half, (Index{tile.image} * Shape::p + p) * Shape::q + q);
  }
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
  load_rows(x, OutputTiles::at(index), 0);
  Filters filters;
  load_filters(filters, w + first_channel * Shape::depth, warp_n);
  for (int buffer = 0; index < tiles; buffer = kBufferBytes - buffer) {
    const Tile tile = OutputTiles::at(index);
    index += gridDim.x / kSlices;
    commit_copies();
    wait_for_copies<0>();
    __syncthreads();  // this tile's rows are whole, and every warp is done with the other buffer
    if (index < tiles) load_rows(x, OutputTiles::at(index), kBufferBytes - buffer);
#pragma unroll 1
    for (u32 half = warp / Config::warps_n * 2; half < kHalves; half += 2 * Config::warps_m)
      convolve_fragment(filters, destination, tile, buffer, half);
  }
}
