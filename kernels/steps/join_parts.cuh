// Adds up the parts of a weight gradient, which blocks have summed over different pixels, and rounds the result.
//
// A thread adds every `slices`-th part of a few elements, and the first slice adds the slices. So the order is fixed.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"

using Sum = SumOf<Element>::Type;
using Sums = Vector<Sum, Layout::width>;

constexpr int kLanes = Layout::threads / Layout::slices;

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(const Sums* parts, Element* gradient, i64 pieces, int count) {
  auto* of_slices = reinterpret_cast<Sums*>(shared_memory);
  const int slice = threadIdx.x / kLanes;
  const i64 piece = i64{blockIdx.x} * kLanes + threadIdx.x % kLanes;
  Sums total{};
  const auto add = [&](const Sums& more) {
#pragma unroll
    for (int i = 0; i < Layout::width; ++i) total.at[i] += more.at[i];
  };
  wait_for_predecessor();
  release_successor();
  // All lanes take as many turns: see row_pieces.cuh.
#pragma unroll 4
  for (int first = 0; first < count; first += Layout::slices)
    add(piece < pieces && first + slice < count ? parts[(first + slice) * pieces + piece] : Sums{});
  if constexpr (Layout::slices > 1) {
    of_slices[threadIdx.x] = total;
    __syncthreads();
    if (slice > 0) return;
#pragma unroll
    for (int other = 1; other < Layout::slices; ++other) add(of_slices[other * kLanes + threadIdx.x]);
  }
  if (piece < pieces) Packed<Element, Layout::width>::store(gradient + piece * Layout::width, total);
}
