// Two neighbouring channels of one output pixel, which is how a lane holds the tensor cores' sums.
#pragma once

#include "kernels/device/epilogue.cuh"

constexpr Index kOutputPositions = Index{Shape::p} * Shape::q;
constexpr Index kOutputChannelStep = Shape::channels_last ? 1 : kOutputPositions;

/// Of a pixel's first channel.
__device__ inline Index output_offset(Index pixel) {
  if (Shape::channels_last) return pixel * Shape::k;
  return pixel / kOutputPositions * kOutputPositions * Shape::k + pixel % kOutputPositions;
}

/// With kWhole, every pair starts at an even channel, and has both of its channels or neither.
template <bool kWhole = Shape::group_k % 2 == 0>
struct OutputPair {
  static constexpr bool kIsPacked = kWhole && Shape::channels_last;

  Index pixel_offset;
  bool has_pixel;
  int channel;
  int channel_end;

  __device__ Index offset() const { return pixel_offset + channel * kOutputChannelStep; }
  __device__ bool has(int i) const { return channel + (kWhole ? 0 : i) < channel_end; }

  template <bool kResidual = Epilogue::residual>
  __device__ void add(Sum* pair, const Addends& addends) const {
    if constexpr (Epilogue::bias) add_from<kWhole>(pair, addends.bias + channel, 1, true);
    if constexpr (kResidual) add_from<kIsPacked>(pair, addends.residual + offset(), kOutputChannelStep, has_pixel);
  }

  /// Finish all pairs before storing any: the compiler may not move a load above a store.
  __device__ void finish(Sum* pair, const Addends& addends) const {
    add(pair, addends);
    activate<2>(pair);
  }

  __device__ void store(Element* y, const Sum* pair) const {
    if (!has_pixel || !has(0)) return;
    if constexpr (kIsPacked) {
      Packed<Element, 2>::store(y + offset(), {pair[0], pair[1]});
    } else {
      y[offset()] = narrow<Element>(pair[0]);
      if (has(1)) y[offset() + kOutputChannelStep] = narrow<Element>(pair[1]);
    }
  }

  template <bool kAtOnce>
  __device__ void add_from(Sum* pair, const Element* source, Index step, bool present) const {
    if constexpr (kAtOnce) {
      add_elements<2>(pair, source, present && has(0));
    } else {
      add_elements<1>(pair, source, present && has(0));
      add_elements<1>(pair + 1, source + step, present && has(1));
    }
  }
};
