// The activations, for the host and, through NVRTC, for every kernel. So it includes nothing.
#pragma once

namespace convtune {

/// The C API promises these numbers. A new one needs a case below, a row in core/steps.hpp and cuDNN's form in
/// providers/cudnn/pointwise_chain.cpp. The verifier's reference in bench/ has its own definitions, written apart.
enum class Activation { none, relu, relu6, silu, gelu, leakyrelu, hardswish, hardsigmoid, sigmoid, tanh, gelutanh };

/// `Math` has `tanh`, `erf` and `sigmoid`, and `gated(x, u)`, which is x * (1 + tanh(u)) / 2, each as accurate as the
/// caller needs. A NaN stays one.
template <class Math, class T>
constexpr T activate(Activation activation, T slope, T x) {
  const auto clamped = [](T value, T most) { return value < 0 ? 0 : value > most ? most : value; };
  switch (activation) {
    case Activation::relu:
      return x < 0 ? 0 : x;
    case Activation::relu6:
      return clamped(x, 6);
    case Activation::silu:
      return Math::gated(x, x / 2);
    case Activation::gelu:
      return x / 2 * (1 + Math::erf(x * T(0.70710678118654752)));
    case Activation::leakyrelu:
      return x < 0 ? x * slope : x;
    case Activation::hardswish:
      return x * clamped(x * T(1.0 / 6) + T(0.5), 1);
    case Activation::hardsigmoid:
      return clamped(x * T(1.0 / 6) + T(0.5), 1);
    case Activation::sigmoid:
      return Math::sigmoid(x);
    case Activation::tanh:
      return Math::tanh(x);
    case Activation::gelutanh:
      return Math::gated(x, x * (T(0.79788456080286536) + T(0.79788456080286536 * 0.044715) * x * x));
    default:
      return x;
  }
}

}  // namespace convtune
