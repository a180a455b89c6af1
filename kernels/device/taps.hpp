// How a filter's taps meet the tensor that a pass reads. The host compiler and NVRTC both build this file.
#pragma once

namespace convtune {

/// Along one axis. An output at `i` reads the input at `i * input_stride() + offset(tap)`, for each of its taps.
///
/// A data gradient walks the axis backwards, from `y` to `x`. With a stride, its outputs fall into that many phases, by
/// their remainder. Each phase is a convolution of stride 1 with some of the taps, or with none, and `i` counts its
/// outputs.
struct TapWalk {
  int taps;
  int pad;
  int stride;
  int dilation;
  bool is_backwards;

  constexpr int phases() const { return is_backwards ? stride : 1; }
  constexpr int input_stride() const { return is_backwards ? 1 : stride; }

  /// From one of a phase's taps to the next, in the filter and in the input.
  constexpr int tap_step() const { return is_backwards ? stride / common_factor() : 1; }
  constexpr int offset_step() const { return is_backwards ? -dilation / common_factor() : dilation; }

  /// `taps` if the phase has none.
  constexpr int first_tap(int phase) const {
    if (phases() == 1) return 0;
    for (int tap = 0; tap < taps && tap < tap_step(); ++tap) {
      if ((phase + pad - tap * dilation) % stride == 0) return tap;
    }
    return taps;
  }

  /// The taps of the phase that starts with `first`.
  constexpr int count_from(int first) const { return (taps - first + tap_step() - 1) / tap_step(); }
  constexpr int most_taps() const { return count_from(0); }

  constexpr int offset(int tap) const {
    const int ahead = tap * dilation - pad;
    if (!is_backwards) return ahead;
    return ahead >= 0 ? -(ahead / stride) : (stride - 1 - ahead) / stride;
  }
  constexpr int least_offset() const { return offset(is_backwards ? taps - 1 : 0); }
  constexpr int most_offset() const { return offset(is_backwards ? 0 : taps - 1); }

 private:
  constexpr int common_factor() const {
    int a = stride;
    for (int b = dilation; b != 0;) {
      const int rest = a % b;
      a = b;
      b = rest;
    }
    return a;
  }
};

}  // namespace convtune
