// The forward pass and the data gradient: a thread sums its outputs, with the block's filters in shared memory.
#pragma once
#include "kernels/depthwise/patch.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"

using Sums = Vector<Sum, Config::vector>;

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

__device__ inline void sum_images(const Element* x, const Element* w, Element* y, const Sizes& sizes,
                                  const StepTensors& steps) {
  auto& filters = *reinterpret_cast<Filters*>(shared_memory);
  const int lane = threadIdx.x % Config::lanes;
  const int first_channel = blockIdx.x % kSlices * kBlockChannels;
  const int channel = first_channel + lane * Config::vector;
  const ThreadTile tile(sizes, blockIdx.x / kSlices * Config::tiles + threadIdx.x / Config::lanes);
  Sums sums[Rows::kOutputs][Columns::kOutputs] = {};
  const auto share_filters = [&] {
    load_filters(filters, w + Index{first_channel} * kFilterTaps);
    __syncthreads();
  };

  const auto wait = [] {
    wait_for_predecessor();
    release_successor();
  };
  const auto add_plane = [&](int t, int plane, auto before, auto meanwhile) {
    for_products(x + channel, sizes, tile, plane, before, meanwhile,
                 [&](int i, int r, int s, int j, const Elements& inputs) {
                   const Sums weights = filters[(t * Shape::r + r) * Shape::s + s][lane];
#pragma unroll
                   for (int v = 0; v < Config::vector; ++v) sums[i][j].at[v] += inputs.widened(v) * weights.at[v];
                 });
  };

  if constexpr (kRank == 2) {
    add_plane(0, 0, wait, share_filters);
  } else {
    wait();
    share_filters();
#pragma unroll 1
    for (int t = 0; t < Shape::t; ++t) {
      if (const int plane = tile.input_plane(sizes, t); plane >= 0) add_plane(t, plane, [] {}, [] {});
    }
  }

  tile.for_outputs(sizes, [&](int i, int j, i64 first, i64 apart, bool exists) {
    finish<Config::vector>(sums[i][j].at, steps, channel,
                           first * Shape::residual_pitch + channel + apart * Shape::residual_pitch, exists);
  });
  tile.for_outputs(sizes, [&](int i, int j, i64 first, i64 apart, bool exists) {
    if (exists) Elements::store(y + (first * Shape::y_pitch + channel) + apart * Shape::y_pitch, sums[i][j]);
  });
}
