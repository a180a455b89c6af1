// From partial statistics to each channel's mean and variance, in fp64 and in a fixed order. `lanes` neighbouring
// threads, a power of two, share one channel of one row.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/moments.cuh"

/// Loads that a thread has in flight. The whole kernel should cost one trip to the L2.
constexpr int kLoads = 9;

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(PartialStatistics partials, SumOf<Element>::Type* statistics, i64 channels, u32 lanes, double share) {
  const i64 channel = i64{blockIdx.x} * (Layout::threads / lanes) + threadIdx.x / lanes;
  const Moments* own = partials.all + (channel < channels ? channel : 0) * partials.parts;
  // First, so that the next kernel sets itself up as early as it would if this one were not there.
  release_successor();
  wait_for_predecessor();
  Distances<double> all{own[0].mean};
#pragma unroll 1
  for (u32 first = 0; first < partials.parts; first += kLoads * lanes) {
    Moments loaded[kLoads] = {};
#pragma unroll
    for (int i = 0; i < kLoads; ++i) {
      if (const u32 part = first + i * lanes + threadIdx.x % lanes; part < partials.parts) loaded[i] = own[part];
    }
#pragma unroll
    for (const Moments& part : loaded) all.add(part);
  }
  all.add_across_lanes(1, lanes);
  if (channel >= channels || threadIdx.x % lanes != 0) return;
  statistics[channel] = all.mean(share);
  statistics[channels + channel] = all.centred_squares(share) * share;
}
