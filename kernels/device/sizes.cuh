// The batch and the image's size, each extent a compile-time constant or not as the source's `Fixed` says.
#pragma once
#include "kernels/device/arguments.hpp"
#include "kernels/device/types.cuh"

using Sizes = convtune::SizesOf<Fixed, Index>;

template <int kValue>
struct Constant {
  static constexpr int value = kValue;
};

/// Calls work(Constant<width>{}) with the most elements of T, up to kMost, that divide the extent. One that comes at
/// run time gets either all of them or 1, so that the code is there only twice.
template <class T, int kMost = 16, class Extent, class Work>
__device__ void with_widest_piece(const Extent& extent, Work work) {
  constexpr int kWidest = smaller(16 / sizeof(T), kMost);
  if constexpr (Extent::kKnown != 0) {
    work(Constant<smaller(widest_piece<T>(Extent::kKnown), kMost)>{});
  } else if (extent % kWidest == 0) {
    work(Constant<kWidest>{});
  } else {
    work(Constant<1>{});
  }
}
