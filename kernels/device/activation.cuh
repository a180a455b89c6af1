// The activations of core/activation.hpp, as accurate as the output's type needs them.
#pragma once
#include "core/activation.hpp"
#include "kernels/device/arguments.hpp"
#include "kernels/device/vectors.cuh"

using Sum = SumOf<Element>::Type;
using Bias = Either<sizeof(Element) == 1, Sum, Element>::Type;
using StepTensors = convtune::StepTensorsOf<Bias, Result, Sum>;

__device__ inline float approximate_tanh(float x) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 750
  float result;
  asm("tanh.approx.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
#else
  return tanhf(x);
#endif
}

struct DeviceMath {
  static constexpr bool kIsCoarse = sizeof(Result) <= 2;

  static __device__ Sum exp(Sum x) {
    return kIsCoarse ? __expf(x) : sizeof(Sum) == 4 ? expf(x) : Sum(::exp(double{x}));
  }
  static __device__ Sum tanh(Sum x) { return sizeof(Sum) == 4 ? tanhf(x) : Sum(::tanh(double{x})); }
  static __device__ Sum erf(Sum x) { return sizeof(Sum) == 4 ? erff(x) : Sum(::erf(double{x})); }
  static __device__ Sum sigmoid(Sum x) { return kIsCoarse ? __fdividef(1, 1 + exp(-x)) : 1 / (1 + exp(-x)); }

  /// The special-function unit sets the pace of an epilogue, and tanh takes it once where a sigmoid takes it twice.
  static __device__ Sum gated(Sum x, Sum u) {
    if constexpr (kIsCoarse) {
      return x / 2 * approximate_tanh(u) + x / 2;
    } else {
      return x / (1 + exp(-2 * u));
    }
  }
};

/// `Step` is the source's Prologue or Epilogue.
template <class Step>
__device__ Sum activated(Sum value) {
  return convtune::activate<DeviceMath>(static_cast<convtune::Activation>(Step::activation), Sum(Step::slope), value);
}

/// kCount neighbouring values of a vector that has one for each channel. They must be aligned as far as 16 bytes.
template <int kCount, class T>
struct ChannelValues {
  static constexpr int kPiece = smaller(kCount, 16 / sizeof(T));

  Packed<T, kPiece> pieces[kCount / kPiece];

  __device__ explicit ChannelValues(const T* first, bool present = true) {
#pragma unroll
    for (int i = 0; i < kCount / kPiece; ++i) pieces[i] = Packed<T, kPiece>::load_or_zero(first + i * kPiece, present);
  }

  __device__ Sum operator[](int i) const { return pieces[i / kPiece].widened(i % kPiece); }
};
