// Means and variances that stay accurate far from zero. Nothing here sums the squares of the values themselves, only of
// their distances from a number that is near their mean.
#pragma once
#include "kernels/device/partials.hpp"
#include "kernels/device/types.cuh"

using Moments = convtune::MomentsOf<SumOf<Element>::Type>;
using PartialStatistics = convtune::PartialsOf<Moments>;

/// Values, or whole Moments, as sums of their distances from a pivot, which is one of them.
template <class T>
struct Distances {
  T pivot;
  T sum = 0;
  T squares = 0;

  __device__ void add(T value) {
    sum += value - pivot;
    squares += (value - pivot) * (value - pivot);
  }

  __device__ void add(const Moments& part) {
    const T distance = part.count > 0 ? part.mean - pivot : 0;
    sum += part.count * distance;
    squares += part.squares + part.count * distance * distance;
  }

  /// Adds up those of the lanes that lie `least` apart, and twice that, and so on below `end`. They share the pivot.
  __device__ void add_across_lanes(int least, int end) {
    for (int apart = least; apart < end; apart *= 2) {
      sum += __shfl_xor_sync(kAllLanes, sum, apart);
      squares += __shfl_xor_sync(kAllLanes, squares, apart);
    }
  }

  /// `share` is 1 over the number of values. If earlier ones had the pivot for their mean, they count too, and the
  /// caller adds their squares.
  __device__ T mean(T share) const { return pivot + sum * share; }
  __device__ T centred_squares(T share) const {
    const T centred = squares - sum * share * sum;
    return centred < 0 ? 0 : centred;
  }
};

/// Joins part(0) to part(kCount - 1), in that order. The first must not be empty unless all are.
template <int kCount, class Part>
__device__ Moments joined(Part part) {
  Distances<decltype(Moments::count)> all{part(0).mean};
  decltype(Moments::count) count = 0;
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    all.add(part(i));
    count += part(i).count;
  }
  const auto share = count > 0 ? 1 / count : 0;
  return {count, all.mean(share), all.centred_squares(share)};
}

__device__ inline Moments& part_of(const PartialStatistics& partials, u32 row, int channels, int channel, u32 part) {
  return partials.all[(i64{row} * channels + channel) * partials.parts + part];
}
