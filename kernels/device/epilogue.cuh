// What happens to a sum on its way out: activation(sum + bias + residual), in the sum's own precision.
#pragma once

#include "kernels/device/vectors.cuh"

using Sum = SumOf<Element>::Type;

struct Addends {
  const Element* bias;
  const Element* residual;
};

enum Activation { kNoActivation, kRelu, kRelu6, kSilu, kGelu };
constexpr bool kHasEpilogue = Epilogue::bias || Epilogue::residual || Epilogue::activation != kNoActivation;

/// A NaN stays one.
__device__ inline Sum activated(Sum value) {
  if constexpr (Epilogue::activation == kRelu) {
    return value < 0 ? 0 : value;
  } else if constexpr (Epilogue::activation == kRelu6) {
    return value < 0 ? 0 : value > 6 ? 6 : value;
  } else if constexpr (Epilogue::activation == kSilu && sizeof(Element) == 2) {
    return __fdividef(value, 1 + __expf(-value));
  } else if constexpr (Epilogue::activation == kSilu) {
    return value / (1 + (sizeof(Sum) == 4 ? expf(-value) : Sum(exp(-value))));
  } else if constexpr (Epilogue::activation == kGelu) {
    const Sum scaled = value * Sum(0.70710678118654752);
    return value / 2 * (1 + (sizeof(Sum) == 4 ? erff(scaled) : Sum(erf(scaled))));
  } else {
    return value;
  }
}

template <int kCount>
__device__ void activate(Sum* sums) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i] = activated(sums[i]);
}

/// Adds kCount neighbouring elements, which must be aligned as a whole.
template <int kCount>
__device__ void add_elements(Sum* sums, const Element* source, bool present = true) {
  const auto loaded = Packed<Element, kCount>::load_or_zero(source, present);
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i] += loaded.widened(i);
}

/// The whole epilogue, for neighbouring channels of one pixel. `offset` is their place in the output.
template <int kCount>
__device__ void finish(Sum* sums, const Addends& addends, int channel, i64 offset, bool present = true) {
  if constexpr (Epilogue::bias) add_elements<kCount>(sums, addends.bias + channel);
  if constexpr (Epilogue::residual) add_elements<kCount>(sums, addends.residual + offset, present);
  activate<kCount>(sums);
}

/// The same for neighbouring pixels of one channel.
template <int kCount>
__device__ void finish_within_channel(Sum* sums, const Addends& addends, int channel, i64 offset) {
  if constexpr (Epilogue::bias) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i] += widen(addends.bias[channel]);
  }
  if constexpr (Epilogue::residual) add_elements<kCount>(sums, addends.residual + offset);
  activate<kCount>(sums);
}
