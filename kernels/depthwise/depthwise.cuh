// Depthwise convolution, channels last, on the FMA units.
//
// A thread computes tile_p by tile_q outputs of `vector` channels, from a patch of the input that it reads once, a row
// at a time and some rows ahead. A block's `lanes` threads lie side by side along the channels, and its `tiles` such
// rows of threads share their filters through shared memory.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"
#include "kernels/device/sizes.cuh"

using Elements = Packed<Element, Config::vector>;
using Sums = Vector<Sum, Config::vector>;

/// A thread's outputs along one axis lie `kGap` apart, so that under dilation too they share their inputs.
template <int kTile, int kTaps, int kStride, int kDilation, int kGap>
struct Walk {
  static constexpr int kHop = kGap * kStride / kDilation;  ///< from one output's window to the next, in taps
  static constexpr int kInputs = (kTile - 1) * kHop + kTaps;

  static __device__ int first_output(u32 tile) { return tile / kGap * kGap * kTile + tile % kGap; }
};

using Rows = Walk<Config::tile_p, Shape::r, Shape::stride_h, Shape::dilation_h, Layout::gap_p>;
using Columns = Walk<Config::tile_q, Shape::s, Shape::stride_w, Shape::dilation_w, Layout::gap_q>;

constexpr int kThreads = Config::lanes * Config::tiles;
constexpr int kTaps = Shape::r * Shape::s;
constexpr int kBlockChannels = Config::lanes * Config::vector;
constexpr u32 kSlices = Shape::c / kBlockChannels;

/// [tap][channel]; the extra vector spreads the transposing writes over the banks.
using Filters = Sums[kTaps][Config::lanes + 1];

__device__ inline void load_filters(Filters& filters, const Element* w) {
  constexpr int kCount = kBlockChannels * kTaps;
#pragma unroll
  for (int first = 0; first < kCount; first += kThreads) {
    const u32 i = first + threadIdx.x;
    if (i < kCount) filters[i % kTaps][i / kTaps / Config::vector].at[i / kTaps % Config::vector] = widen(w[i]);
  }
}

/// Adds one row of the patch to every row of outputs whose window holds it.
__device__ inline void add_row(Sums (&sums)[Config::tile_p][Config::tile_q], const Elements (&row)[Columns::kInputs],
                               int row_index, const Filters& filters, int lane) {
#pragma unroll
  for (int i = 0; i < Config::tile_p; ++i) {
    const int r = row_index - i * Rows::kHop;
    if (r < 0 || r >= Shape::r) continue;
#pragma unroll
    for (int s = 0; s < Shape::s; ++s) {
      const Sums weights = filters[r * Shape::s + s][lane];
#pragma unroll
      for (int j = 0; j < Config::tile_q; ++j) {
#pragma unroll
        for (int v = 0; v < Config::vector; ++v)
          sums[i][j].at[v] += row[j * Columns::kHop + s].widened(v) * weights.at[v];
      }
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  auto& filters = *reinterpret_cast<Filters*>(shared_memory);
  const int lane = threadIdx.x % Config::lanes;
  const int first_channel = blockIdx.x % kSlices * kBlockChannels;
  const u32 tile = blockIdx.x / kSlices * Config::tiles + threadIdx.x / Config::lanes;
  const u32 image = sizes.image_tiles.quotient(tile);
  const bool is_used = i64{image} * sizes.positions < sizes.pixels;
  const int p = Rows::first_output(sizes.tiles_down.remainder(sizes.tiles_across.quotient(tile)));
  const int q = Columns::first_output(sizes.tiles_across.remainder(tile));
  const int top = p * Shape::stride_h - Shape::pad_h;
  const int left = q * Shape::stride_w - Shape::pad_w;
  const int channel = first_channel + lane * Config::vector;
  const Element* corner = x + ((i64{image} * sizes.h + top) * sizes.w + left) * Shape::x_pitch + channel;

  Elements patch[Rows::kInputs][Columns::kInputs];
  const auto load_row = [&](int i) {
    const bool has_row = is_used && static_cast<u32>(top + i * Shape::dilation_h) < sizes.h;
#pragma unroll
    for (int j = 0; j < Columns::kInputs; ++j) {
      const i64 offset = (i64{i} * Shape::dilation_h * sizes.w + j * Shape::dilation_w) * Shape::x_pitch;
      patch[i][j] =
          Elements::load_or_zero(corner + offset, has_row && static_cast<u32>(left + j * Shape::dilation_w) < sizes.w);
    }
  };

  wait_for_predecessor();
  release_successor();
#pragma unroll
  for (int i = 0; i < Layout::rows_ahead; ++i) load_row(i);
  load_filters(filters, w + Index{first_channel} * kTaps);
  __syncthreads();

  Sums sums[Config::tile_p][Config::tile_q] = {};
#pragma unroll
  for (int i = 0; i < Rows::kInputs; ++i) {
    if (i + Layout::rows_ahead < Rows::kInputs) load_row(i + Layout::rows_ahead);
    add_row(sums, patch[i], i, filters, lane);
  }

  const i64 first = (i64{image} * sizes.p + p) * sizes.q + q;
  const auto for_outputs = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < Config::tile_p; ++i) {
#pragma unroll
      for (int j = 0; j < Config::tile_q; ++j) {
        const bool present = is_used && p + i * Layout::gap_p < sizes.p && q + j * Layout::gap_q < sizes.q;
        visit(sums[i][j], i64{i} * Layout::gap_p * sizes.q + j * Layout::gap_q, present);
      }
    }
  };
  for_outputs([&, corner = first * Shape::residual_pitch + channel](Sums& own, i64 apart, bool present) {
    finish<Config::vector>(own.at, steps, channel, corner + apart * Shape::residual_pitch, present);
  });
  for_outputs([&, corner = y + (first * Shape::y_pitch + channel)](const Sums& own, i64 apart, bool present) {
    if (present) Elements::store(corner + apart * Shape::y_pitch, own);
  });
}
