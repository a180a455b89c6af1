// The weight gradient: a thread sums one plane of its channels' filters, over every so many tiles. Then the block adds
// its threads' sums in a fixed order, and writes one part.
#pragma once
#include "kernels/depthwise/image_sums.cuh"

__device__ inline void write_filter_row(const Sums (&sums)[Shape::s], Element* gradient, int part, int first_channel,
                                        int first_tap) {
  auto* of_threads = reinterpret_cast<Sums*>(shared_memory);
  __syncthreads();  // the row before has been read
#pragma unroll
  for (int s = 0; s < Shape::s; ++s) of_threads[s * kThreads + threadIdx.x] = sums[s];
  __syncthreads();
#pragma unroll
  for (int first = 0; first < Shape::s * kBlockChannels; first += kThreads) {
    const u32 s = (first + threadIdx.x) / kBlockChannels;
    const u32 channel = (first + threadIdx.x) % kBlockChannels;
    if (s >= Shape::s) continue;
    const Sum* column = reinterpret_cast<const Sum*>(of_threads + s * kThreads) + channel;
    Sum total = 0;
#pragma unroll 8
    for (int tile = 0; tile < Config::tiles; ++tile) total += column[tile * kBlockChannels];
    const i64 offset = (i64{part} * Shape::c + first_channel + channel) * kFilterTaps + first_tap + s;
    if (Config::parts > 1) {
      reinterpret_cast<Sum*>(gradient)[offset] = total;
    } else {
      gradient[offset] = narrow<Element>(total);
    }
  }
}

/// Both tensors point at the thread's channels.
__device__ inline void add_tile(const Element* x, const Element* y, const Sizes& sizes, const ThreadTile& tile,
                                int plane, Sums (&sums)[Shape::r][Shape::s]) {
  Elements outputs[Rows::kOutputs][Columns::kOutputs];
  bool has_output[Rows::kOutputs][Columns::kOutputs];
  tile.for_outputs(sizes, [&](int i, int j, i64 corner, i64 apart, bool exists) {
    has_output[i][j] = kTilesAreWhole || exists;
    outputs[i][j] = Elements::load_or_zero(y + corner * Shape::y_pitch + apart * Shape::y_pitch, has_output[i][j]);
  });
  const auto nothing = [] {};
  for_products(x, sizes, tile, plane, nothing, nothing, [&](int i, int r, int s, int j, const Elements& inputs) {
#pragma unroll
    for (int v = 0; v < Config::vector; ++v) {
      // The zero of a missing output would not clear a NaN in the input.
      const Sum added = sums[r][s].at[v] + inputs.widened(v) * outputs[i][j].widened(v);
      sums[r][s].at[v] = has_output[i][j] ? added : sums[r][s].at[v];
    }
  });
}

__device__ inline void sum_filters(const Element* x, const Element* y, Element* gradient, const Sizes& sizes) {
  const int first_channel = blockIdx.x % kSlices * kBlockChannels;
  const int channel = first_channel + threadIdx.x % Config::lanes * Config::vector;
  const int t = blockIdx.x / kSlices % Shape::t;
  const int part = blockIdx.x / kSlices / Shape::t;
  const u32 tiles = sizes.pixels / (i64{sizes.p} * sizes.q) * sizes.image_tiles;
  Sums sums[Shape::r][Shape::s] = {};

  wait_for_predecessor();
  release_successor();
#pragma unroll 1
  for (u32 first = part * Config::tiles; first < tiles; first += Config::parts * Config::tiles) {
    const ThreadTile tile(sizes, first + threadIdx.x / Config::lanes);
    const int plane = tile.input_plane(sizes, t);
    if (plane < 0 || !tile.is_used) continue;
    if constexpr (Config::sliding > 0) {
      slide_filters(x + channel, y + channel, sizes, tile, sums);
    } else {
      add_tile(x + channel, y + channel, sizes, tile, plane, sums);
    }
  }
#pragma unroll
  for (int r = 0; r < Shape::r; ++r)
    write_filter_row(sums[r], gradient, part, first_channel, (t * Shape::r + r) * Shape::s);
}
