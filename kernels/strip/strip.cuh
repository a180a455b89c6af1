// Depthwise convolution in every pass and rank, channels first, on the FMA units.
//
// A thread takes tile_p by tile_q outputs in one plane, and reads the patch under them straight into registers. Its
// neighbours continue its rows, so the loads are coalesced, and the L1 serves what the patches share. A block has
// `tiles` such threads for each of its `channels`.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/strip/runs.cuh"

constexpr u32 kSlices = ceil_div(Shape::c, Config::channels);

__device__ inline int own_channel() {
  return blockIdx.x % kSlices * Config::channels + (Config::channels == 1 ? 0 : threadIdx.x / Config::tiles);
}

/// The forward pass and the data gradient.
__device__ inline void sum_images(const Element* x, const Element* w, Element* y, const Sizes& sizes,
                                  const StepTensors& steps) {
  const int channel = own_channel();
  const ThreadTile tile(sizes, blockIdx.x / kSlices * Config::tiles + threadIdx.x % Config::tiles);
  wait_for_predecessor();
  release_successor();
  if (!tile.is_used || channel >= Shape::c) return;

  Sum sums[Rows::kOutputs][Columns::kOutputs] = {};
#pragma unroll 1
  for (int t = 0; t < Shape::t; ++t) {
    const int plane = tile.input_plane(sizes, t);
    if (plane < 0) continue;
    Run<widest_piece<Element>(kPlaneTaps), 0, kPlaneTaps> filter;
    filter.load<1>(w + (i64{channel} * Shape::t + t) * kPlaneTaps, [](int) { return true; });
    Sum weights[kPlaneTaps];
    filter.widen_into(weights);
    for_products(plane_of(x, sizes, tile, channel, plane), sizes, tile,
                 [&](int i, int r, int s, int j, Sum input) { sums[i][j] += input * weights[r * Shape::s + s]; });
  }

  const i64 residual_at = channel_offset(sizes, tile, channel, Shape::residual_pitch);
  y += channel_offset(sizes, tile, channel, Shape::y_pitch);
  with_output_piece(sizes, [&](auto piece) {
    constexpr int kPiece = decltype(piece)::value;
    tile.for_outputs(sizes, [&](int i, int j, i64 first, i64 apart, bool exists) {
      if (j % kPiece != 0) return;
      scale_and_shift<kPiece, 1>(&sums[i][j], steps, channel);
      activate_with<kPiece>(&sums[i][j], steps, load_residual<kPiece>(steps, residual_at + first + apart, exists));
    });
    tile.for_outputs(sizes, [&](int i, int j, i64 first, i64 apart, bool exists) {
      if (j % kPiece != 0 || !exists) return;
      Vector<Sum, kPiece> run;
#pragma unroll
      for (int v = 0; v < kPiece; ++v) run.at[v] = sums[i][j + v];
      Packed<Element, kPiece>::store(y + first + apart, run);
    });
  });
}

/// Adds the sums of each channel's threads in a fixed order, and writes one plane of one part.
__device__ inline void write_filters(Sum (&sums)[kPlaneTaps], Element* gradient, int part, int t) {
  constexpr int kLanes = smaller(Config::tiles, kWarpSize);
  constexpr int kWarps = Config::tiles / kLanes;
  static_assert(kThreads % kWarpSize == 0 && (Config::tiles & (Config::tiles - 1)) == 0);
  auto* of_warps = reinterpret_cast<Sum(*)[kPlaneTaps]>(shared_memory);
#pragma unroll
  for (int tap = 0; tap < kPlaneTaps; ++tap) {
#pragma unroll
    for (int apart = 1; apart < kLanes; apart *= 2) sums[tap] += __shfl_xor_sync(kAllLanes, sums[tap], apart);
  }
#pragma unroll
  for (int tap = 0; tap < kPlaneTaps; ++tap) {
    if (threadIdx.x % kLanes == 0) of_warps[threadIdx.x / kLanes][tap] = sums[tap];
  }
  __syncthreads();
  for (u32 i = threadIdx.x; i < Config::channels * kPlaneTaps; i += kThreads) {
    const int channel = blockIdx.x % kSlices * Config::channels + i / kPlaneTaps;
    if (channel >= Shape::c) break;
    Sum total = 0;
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) total += of_warps[i / kPlaneTaps * kWarps + warp][i % kPlaneTaps];
    const i64 offset = ((i64{part} * Shape::c + channel) * Shape::t + t) * kPlaneTaps + i % kPlaneTaps;
    if (Config::parts > 1) {
      reinterpret_cast<Sum*>(gradient)[offset] = total;
    } else {
      gradient[offset] = narrow<Element>(total);
    }
  }
}

/// The weight gradient: a thread sums one plane of its channel's filter, over every so many tiles.
__device__ inline void sum_filters(const Element* x, const Element* y, Element* gradient, const Sizes& sizes) {
  const int channel = own_channel();
  const int t = blockIdx.x / kSlices % Shape::t;
  const int part = blockIdx.x / kSlices / Shape::t;
  const u32 tiles = sizes.pixels / (i64{sizes.p} * sizes.q) * sizes.image_tiles;
  Sum sums[kPlaneTaps] = {};

  wait_for_predecessor();
  release_successor();
#pragma unroll 1
  for (u32 first = part * Config::tiles; first < tiles; first += Config::parts * Config::tiles) {
    const ThreadTile tile(sizes, first + threadIdx.x % Config::tiles);
    const int plane = tile.input_plane(sizes, t);
    if (plane < 0 || !tile.is_used || channel >= Shape::c) continue;
    const Element* own_y = y + channel_offset(sizes, tile, channel, Shape::y_pitch);
    Sum outputs[Rows::kOutputs][Columns::kOutputs];
    bool has_output[Rows::kOutputs][Columns::kOutputs];
    with_output_piece(sizes, [&](auto piece) {
      constexpr int kPiece = decltype(piece)::value;
      tile.for_outputs(sizes, [&](int i, int j, i64 corner, i64 apart, bool exists) {
        if (j % kPiece != 0) return;
#pragma unroll
        for (int v = 0; v < kPiece; ++v) has_output[i][j + v] = kTilesAreWhole || exists;
        Run<kPiece, 0, kPiece> run;
        run.template load<1>(own_y + corner + apart, [&](int) { return has_output[i][j]; });
        run.widen_into(&outputs[i][j]);
      });
    });
    for_products(plane_of(x, sizes, tile, channel, plane), sizes, tile, [&](int i, int r, int s, int j, Sum input) {
      // The zero of a missing output would not clear a NaN in the input.
      Sum& sum = sums[r * Shape::s + s];
      sum = has_output[i][j] ? sum + input * outputs[i][j] : sum;
    });
  }
  write_filters(sums, gradient, part, t);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* first, const Element* second, Element* output, const __grid_constant__ Sizes sizes,
             StepTensors steps) {
  if constexpr (Shape::weight_gradient) {
    sum_filters(first, second, output, sizes);
  } else {
    sum_images(first, second, output, sizes, steps);
  }
}
