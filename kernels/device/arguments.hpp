// The kernels' arguments. The host compiler and NVRTC both build this file, so the two sides agree on them.
#pragma once

namespace convtune {

/// A size that is the compile-time constant kFixed or, where that is 0, known only at run time. It reads as an Int.
template <class Int, long long kFixed>
struct Extent {
  long long value;
  unsigned multiplier;  ///< with the shift, it divides a number under 2^31 by the value
  unsigned shift;

  static constexpr long long kKnown = kFixed;

  constexpr operator Int() const { return static_cast<Int>(kFixed != 0 ? kFixed : value); }

  /// `number` must not be negative.
  template <class T>
  constexpr T quotient(T number) const {
    if constexpr (kFixed != 0 || sizeof(T) == 8) {
      return number / static_cast<T>(Int{*this});
    } else {
      const auto own = static_cast<unsigned>(number);
      const auto high = static_cast<unsigned>(static_cast<unsigned long long>(own) * multiplier >> 32);
      return static_cast<T>((high + own) >> shift);
    }
  }

  template <class T>
  constexpr T remainder(T number) const {
    if constexpr (kFixed != 0) {
      return number % static_cast<T>(kFixed);
    } else {
      return number - quotient(number) * static_cast<T>(value);
    }
  }
};

/// All that a kernel knows of the batch and the image's size. `Fixed` has a constant for each extent. The input is d by
/// h by w, and the output o by p by q. For a data gradient the input is `y`, and the output one phase of `x`.
template <class Fixed, class Index>
struct SizesOf {
  long long pixels;  ///< of the output, over the batch
  Extent<int, Fixed::h> h;
  Extent<int, Fixed::w> w;
  Extent<int, Fixed::p> p;
  Extent<int, Fixed::q> q;
  Extent<Index, Fixed::positions> positions;  ///< of one image of the output, with its depth
  Extent<unsigned, Fixed::tiles_down> tiles_down;
  Extent<unsigned, Fixed::tiles_across> tiles_across;
  Extent<unsigned, Fixed::image_tiles> image_tiles;
  Extent<int, Fixed::d> d;
  Extent<int, Fixed::o> o;
  int whole[3];    // NOLINT(modernize-avoid-c-arrays): the output's width, height and depth, with all its phases
  bool backwards;  ///< the only one that changes from launch to launch

  /// Which of `count` pieces of the output to take in that turn.
  constexpr unsigned in_order(unsigned turn, unsigned count) const { return backwards ? count - 1 - turn : turn; }
};

/// The operands of the steps, by role. Those that the problem does not have are null.
template <class Bias, class Result, class Sum>
struct StepTensorsOf {
  const Bias* bias;
  const Result* residual;
  const Sum* scale;
  const Sum* input_scale;
  const Sum* input_shift;
  Sum* statistics;
  const Sum* tensor_scale;
  const Sum* residual_scale;
  const Sum* output_scale;
};

}  // namespace convtune
