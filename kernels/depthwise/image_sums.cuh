// The forward pass and the data gradient: a thread sums its outputs, with the block's filters in shared memory.
#pragma once
#include "kernels/depthwise/sliding.cuh"
#include "kernels/device/dependent_launch.cuh"

/// [tap][channel]; the extra vector spreads the transposing writes over the banks.
using Filters = Sums[kFilterTaps][Config::lanes + 1];

__device__ inline void load_filters(Filters& filters, const Element* w) {
  constexpr int kCount = kBlockChannels * kFilterTaps;
#pragma unroll
  for (int first = 0; first < kCount; first += kThreads) {
    const u32 i = first + threadIdx.x;
    if (i < kCount)
      filters[i % kFilterTaps][i / kFilterTaps / Config::vector].at[i / kFilterTaps % Config::vector] = widen(w[i]);
  }
}

/// A thread's share of the outputs.
struct ImageWork {
  Filters& filters = *reinterpret_cast<Filters*>(shared_memory);
  int lane = threadIdx.x % Config::lanes;
  int first_channel = blockIdx.x % kSlices * kBlockChannels;
  int channel = first_channel + lane * Config::vector;
  ThreadTile tile;

  __device__ explicit ImageWork(const Sizes& sizes)
      : tile(sizes, sizes.in_order(blockIdx.x, gridDim.x) / kSlices * Config::tiles + threadIdx.x / Config::lanes) {}

  __device__ void share_filters(const Element* w) const {
    load_filters(filters, w + Index{first_channel} * kFilterTaps);
    __syncthreads();
  }

  /// The pixel is `apart` after `first`, which lets the compiler fold that into the instruction.
  __device__ void finish_pixel(Sums& sums, const StepTensors& steps, i64 first, i64 apart, bool exists) const {
    finish<Config::vector>(sums.at, steps, channel,
                           first * Shape::residual_pitch + channel + apart * Shape::residual_pitch, exists);
  }

  __device__ void store_pixel(const Sums& sums, Element* y, i64 first, i64 apart, bool exists) const {
    if (exists) Elements::store(y + (first * Shape::y_pitch + channel) + apart * Shape::y_pitch, sums);
  }
};

template <bool kSlides>
__device__ void sum_images(const Element* x, const Element* w, Element* y, const Sizes& sizes,
                           const StepTensors& steps) {
  const ImageWork work(sizes);
  const auto wait = [] {
    wait_for_predecessor();
    release_successor();
  };
  if constexpr (kSlides) {
    wait();
    slide_outputs(
        x + work.channel, sizes, work.tile,
        [&](Sums(&weights)[Shape::r][Shape::s]) {
          work.share_filters(w);
#pragma unroll
          for (int tap = 0; tap < kFilterTaps; ++tap)
            weights[tap / Shape::s][tap % Shape::s] = work.filters[tap][work.lane];
        },
        [&](i64 first, Sums(&sums)[Config::tile_q], auto exists) {
#pragma unroll
          for (int j = 0; j < Config::tile_q; ++j)
            work.finish_pixel(sums[j], steps, first, j * Layout::gap_q, exists(j));
#pragma unroll
          for (int j = 0; j < Config::tile_q; ++j) work.store_pixel(sums[j], y, first, j * Layout::gap_q, exists(j));
        });
  } else {
    Sums sums[Rows::kOutputs][Columns::kOutputs] = {};
    const auto add_plane = [&](int t, int plane, auto before, auto meanwhile) {
      for_products(x + work.channel, sizes, work.tile, plane, before, meanwhile,
                   [&](int i, int r, int s, int j, const Elements& inputs) {
                     const Sums weights = work.filters[(t * Shape::r + r) * Shape::s + s][work.lane];
#pragma unroll
                     for (int v = 0; v < Config::vector; ++v) sums[i][j].at[v] += inputs.widened(v) * weights.at[v];
                   });
    };
    if constexpr (kRank == 2) {
      add_plane(0, 0, wait, [&] { work.share_filters(w); });
    } else {
      wait();
      work.share_filters(w);
#pragma unroll 1
      for (int t = 0; t < Shape::t; ++t) {
        if (const int plane = work.tile.input_plane(sizes, t); plane >= 0) add_plane(t, plane, [] {}, [] {});
      }
    }
    work.tile.for_outputs(sizes, [&](int i, int j, i64 first, i64 apart, bool exists) {
      work.finish_pixel(sums[i][j], steps, first, apart, exists);
    });
    work.tile.for_outputs(sizes, [&](int i, int j, i64 first, i64 apart, bool exists) {
      work.store_pixel(sums[i][j], y, first, apart, exists);
    });
  }
}
