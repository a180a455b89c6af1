// The partial statistics of an output that is already stored.
//
// A block takes every `parts`-th batch of pixels of one row (the batch, or an image), for Layout::lanes pieces of
// Layout::width channels. Each thread keeps running moments; its warp, and then its block, join them in a fixed order.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/moments.cuh"
#include "kernels/device/sizes.cuh"
#include "kernels/device/vectors.cuh"

using Sum = SumOf<Element>::Type;

constexpr int kWarps = Layout::threads / kWarpSize;
constexpr int kBlockChannels = Layout::lanes * Layout::width;
constexpr u32 kChannelTiles = ceil_div(Layout::channels, kBlockChannels);
/// Threads that take the same channels.
constexpr int kDown = Layout::threads / Layout::lanes;
static_assert(kWarpSize % Layout::lanes == 0 && kBlockChannels <= Layout::threads);
static_assert(sizeof(Moments) * kWarps * kBlockChannels == Layout::shared_bytes);

__device__ inline Index offset_of(const Sizes& sizes, Index pixel, int channel) {
  if (Layout::channels_last) return pixel * Layout::pitch + channel;
  return (sizes.positions.quotient(pixel) * Layout::pitch + channel) * sizes.positions +
         sizes.positions.remainder(pixel);
}

/// Adds the pixels that lie kDown apart from `first` on, up to Layout::loads of them. There is at least one.
__device__ inline void add_batch(Moments (&own)[Layout::width], const Element* y, const Sizes& sizes, Index first,
                                 Index end, int channel) {
  using Loaded = Packed<Element, Layout::width>;
  const int present = min(ceil_div(end - first, kDown), Index{Layout::loads});
  Loaded loaded[Layout::loads];
#pragma unroll
  for (int j = 0; j < Layout::loads; ++j)
    loaded[j] = Loaded::load_or_zero(y + offset_of(sizes, first + j * kDown, channel), j < present);
  const Sum count = own[0].count + present;
  const Sum share = 1 / count;
#pragma unroll
  for (int i = 0; i < Layout::width; ++i) {
    Distances<Sum> batch{own[i].count > 0 ? own[i].mean : loaded[0].widened(i)};
#pragma unroll
    for (int j = 0; j < Layout::loads; ++j) {
      if (j < present) batch.add(loaded[j].widened(i));
    }
    own[i] = {count, batch.mean(share), own[i].squares + batch.centred_squares(share)};
  }
}

__device__ inline Moments joined_in_warp(const Moments& own) {
  Distances<Sum> all{__shfl_sync(kAllLanes, own.mean, threadIdx.x % Layout::lanes)};
  all.add(own);
  all.add_across_lanes(Layout::lanes, kWarpSize);
  Sum count = own.count;
  for (int apart = Layout::lanes; apart < kWarpSize; apart *= 2) count += __shfl_xor_sync(kAllLanes, count, apart);
  const Sum share = count > 0 ? 1 / count : 0;
  return {count, all.mean(share), all.centred_squares(share)};
}

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(const Element* y, const __grid_constant__ Sizes sizes, PartialStatistics partials) {
  auto& by_warp = *reinterpret_cast<Moments(*)[kWarps][kBlockChannels]>(shared_memory);
  const int first_channel = blockIdx.x % kChannelTiles * kBlockChannels;
  const u32 part = blockIdx.x / kChannelTiles % partials.parts;
  const u32 row = blockIdx.x / kChannelTiles / partials.parts;
  const int in_block = threadIdx.x % Layout::lanes * Layout::width;
  const Index row_pixels = Layout::by_image ? sizes.positions : static_cast<Index>(sizes.pixels);
  const Index start = Index(row) * row_pixels;
  const Index end = first_channel + in_block < Layout::channels ? start + row_pixels : 0;
  constexpr int kBatchPixels = kDown * Layout::loads;
  const Index skipped = Index(part) * kBatchPixels;
  const Index stride = Index(partials.parts) * kBatchPixels;
  const Index last_batch = start + skipped + (row_pixels - 1 - skipped) / stride * stride;

  wait_for_predecessor();
  release_successor();
  Moments own[Layout::width] = {};
  // Backwards, since what the convolution wrote last is still in the L2.
#pragma unroll 1
  for (Index batch = last_batch; batch >= start; batch -= stride) {
    const Index first = batch + threadIdx.x / Layout::lanes;
    if (first < end) add_batch(own, y, sizes, first, end, first_channel + in_block);
  }
#pragma unroll
  for (int i = 0; i < Layout::width; ++i) {
    const Moments all = joined_in_warp(own[i]);
    if (threadIdx.x % kWarpSize < Layout::lanes) by_warp[threadIdx.x / kWarpSize][in_block + i] = all;
  }
  __syncthreads();
  const int channel = first_channel + threadIdx.x;
  if (threadIdx.x < kBlockChannels && channel < Layout::channels)
    part_of(partials, row, Layout::channels, channel, part) =
        joined<kWarps>([&](int warp) { return by_warp[warp][threadIdx.x]; });
}
