// From partial statistics to each channel's mean and variance, in a fixed order. `lanes` neighbouring threads, a power
// of two, share one channel of one row.
//
// The next kernel waits for this one, so it should cost one trip to the L2, and few instructions after that.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/moments.cuh"

using Sum = SumOf<Element>::Type;

/// Loads that a thread has in flight, beside its first.
constexpr int kLoads = 8;

__device__ inline Sum sum_across(Sum value, u32 lanes) {
#pragma unroll
  for (int apart = 1; apart < kWarpSize; apart *= 2) {
    const Sum other = __shfl_xor_sync(kAllLanes, value, apart);
    if (apart < lanes) value += other;
  }
  return value;
}

extern "C" __global__ void __launch_bounds__(Layout::threads, 1)
    convolve(PartialStatistics partials, Sum* statistics, i64 channels, u32 lanes, double share) {
  const i64 channel = i64{blockIdx.x} * (Layout::threads / lanes) + threadIdx.x / lanes;
  const u32 lane = threadIdx.x & (lanes - 1);
  const u32 last = partials.parts - 1;
  const Moments* parts = partials.all + (channel < channels ? channel : 0) * partials.parts;
  // First, so that the next kernel sets itself up as early as it would if this one were not there.
  release_successor();
  wait_for_predecessor();

  const Moments first = parts[min(lane, last)];
  const Sum pivot = parts[0].mean;
  Distances<Sum> own{first.mean};
  Sum count = 0;
#pragma unroll 1
  for (u32 batch = lanes; batch <= last; batch += kLoads * lanes) {
    Moments loaded[kLoads];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) loaded[i] = parts[min(batch + i * lanes + lane, last)];
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (batch + i * lanes + lane > last) continue;
      own.add(loaded[i]);
      count += loaded[i].count;
    }
  }
  if (lane <= last) {
    own.squares += first.squares;
    count += first.count;
  }
  // A lane has few parts, so any may be its pivot. Across the lanes, the squares are of distances from the true mean.
  const Sum offset = own.pivot - pivot;
  const Sum shift = sum_across(own.sum + count * offset, lanes) * static_cast<Sum>(share);
  const Sum away = offset - shift;
  const Sum squares = sum_across(own.squares + away * (2 * own.sum + count * away), lanes);
  if (channel >= channels || lane != 0) return;
  statistics[channel] = pivot + shift;
  statistics[channels + channel] = squares < 0 ? 0 : squares * static_cast<Sum>(share);
}
