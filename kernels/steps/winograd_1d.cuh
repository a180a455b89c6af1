// Winograd's F(2, 3) along the width, channels last: the transforms around four convolutions with filters one tap wide.
//
// A thread transforms 8 channels under one pair of outputs, or of one row of a filter. The transformed tensors are
// those of a layer with four groups, each of whose pixels is such a pair.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"

constexpr int kWidth = 8;
constexpr u32 kPieces = Layout::channels / kWidth;
using Piece = Packed<Element, kWidth>;

/// Where a thread works. `width` is that of the plain tensor.
struct Place {
  i64 row;
  int pair;
  int channel;
  int width;

  __device__ bool has(int column) const { return static_cast<u32>(column) < width; }
  __device__ i64 plain(int column) const { return (row * width + column) * Layout::channels + channel; }
};

/// Adds up four pieces, each times its constant.
__device__ inline Vector<Sum, kWidth> mixed(const Piece (&pieces)[4], const Sum (&factors)[4]) {
  Vector<Sum, kWidth> sums{};
#pragma unroll
  for (int i = 0; i < 4 * kWidth; ++i) {
    if (factors[i / kWidth] != 0) sums.at[i % kWidth] += factors[i / kWidth] * pieces[i / kWidth].widened(i % kWidth);
  }
  return sums;
}

/// The four results lie `apart`.
__device__ inline void transform_factor(const Element* from, Element* to, i64 apart, const Place& own) {
  constexpr Sum kOfInputs[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
  constexpr Sum kOfTaps[4][4] = {{1, 0, 0, 0}, {0.5, 0.5, 0.5, 0}, {0.5, -0.5, 0.5, 0}, {0, 0, 1, 0}};
  Piece given[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int column = 2 * own.pair + i - (Layout::filter ? 0 : Layout::pad);
    given[i] = Piece::load_or_zero(from + own.plain(column), own.has(column));
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) Piece::store(to + i * apart, mixed(given, Layout::filter ? kOfTaps[i] : kOfInputs[i]));
}

__device__ inline void transform_products(const Element* from, Element* y, const StepTensors& steps, const Place& own) {
  constexpr Sum kOfProducts[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
  Piece given[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) given[i] = Piece::load_or_zero(from + i * Layout::channels, true);
  Vector<Sum, kWidth> sums[2];
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    sums[i] = mixed(given, kOfProducts[i]);
    finish<kWidth>(sums[i].at, steps, own.channel, own.plain(2 * own.pair + i), own.has(2 * own.pair + i));
  }
#pragma unroll
  for (int i = 0; i < 2; ++i) {
    if (own.has(2 * own.pair + i)) Piece::store(y + own.plain(2 * own.pair + i), sums[i]);
  }
}

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(Element* plain, Element* transformed, StepTensors steps, u32 rows, u32 pairs, int width) {
  const u32 item = blockIdx.x * Layout::threads + threadIdx.x;
  const u32 pixel = item / kPieces;
  const Place own{pixel / pairs, static_cast<int>(pixel % pairs), static_cast<int>(item % kPieces * kWidth), width};
  transformed += i64{pixel} * (Layout::filter ? 1 : 4) * Layout::channels + own.channel;
  wait_for_predecessor();
  release_successor();
  if (own.row >= rows) return;
  if constexpr (Layout::after) {
    transform_products(transformed, plain, steps, own);
  } else {
    transform_factor(plain, transformed, i64{Layout::filter ? rows : 1} * Layout::channels, own);
  }
}
