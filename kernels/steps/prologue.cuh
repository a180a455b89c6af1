// A prologue by itself, from the input to a packed tensor. Each piece is read and computed once, and written wherever
// the upsampling repeats it. With channels first, a piece that is repeated is one element.
#include "kernels/device/prologue.cuh"
#include "kernels/steps/pieces.cuh"

constexpr int kTimesD = 1 + Prologue::upsamples_d;
constexpr int kTimesH = 1 + Prologue::upsamples_h;
constexpr int kTimesW = 1 + Prologue::upsamples_w;
constexpr int kCopies = kTimesD * kTimesH * kTimesW;

/// The position of one of a piece's copies.
__device__ inline Index upsampled(const Sizes& sizes, Index position, int copy) {
  if (kCopies == 1) return position;
  const Index row = sizes.w.quotient(position);
  const Index d = sizes.h.quotient(row) * kTimesD + copy / (kTimesH * kTimesW);
  const Index h = sizes.h.remainder(row) * kTimesH + copy / kTimesW % kTimesH;
  return (d * sizes.h * kTimesH + h) * sizes.w * kTimesW + sizes.w.remainder(position) * kTimesW + copy % kTimesW;
}

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(const Element* from, Element* to, const __grid_constant__ Sizes sizes, StepTensors steps, int width) {
  with_own_piece(sizes, width, [&](const auto piece) {
    constexpr int kCount = decltype(piece)::kCount;
    const auto given = Packed<Element, kCount>::load_or_zero(from + piece.offset(sizes.positions, Layout::pitch), true);
    Vector<Sum, kCount> values;
#pragma unroll
    for (int i = 0; i < kCount; ++i) values.at[i] = given.widened(i);
    apply_prologue<kCount, decltype(piece)::kChannels>(values.at, steps, piece.image, Layout::channels, piece.channel);
#pragma unroll
    for (int copy = 0; copy < kCopies; ++copy) {
      auto target = piece;
      target.position = upsampled(sizes, piece.position, copy);
      Packed<Element, kCount>::store(to + target.offset(sizes.positions * kCopies, Layout::channels), values);
    }
  });
}
