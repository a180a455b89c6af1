// The 8-bit types, by plain arithmetic. The verifier uses these on a GPU, which may have no instruction for them, and
// whose conversions are among the things to be checked.
#pragma once

#include "bench/reference.hpp"

namespace convtune {

/// E4M3 has a sign, four bits of exponent and three of fraction. It counts in steps of 2^-9 up to 16 of them, and the
/// step doubles after every further eight values. There is no infinity, and the last code is NaN.
struct Fp8Code {
  static constexpr int kNan = 0x7f;

  static double value(unsigned char code) {
    const int size = code & kNan;
    if (size == kNan) return nan("");
    const int steps = size < 8 ? size : (8 + size % 8) << (size / 8 - 1);
    return (code > kNan ? -steps : steps) * 0x1p-9;
  }

  static unsigned char nearest(double number) {
    if (number != number) return kNan;  // NOLINT(misc-redundant-expression)
    double steps = fmin(fabs(number), 448.0) * 0x1p9;
    int first = 0;
    while (steps >= 16) {
      steps /= 2;
      first += 8;
    }
    return static_cast<unsigned char>((number < 0 ? 0x80 : 0) + first + static_cast<int>(rint(steps)));
  }
};

struct Int8Code {
  static double value(unsigned char code) { return code < 128 ? code : code - 256; }

  static unsigned char nearest(double number) {
    if (number != number) return 0;  // NOLINT(misc-redundant-expression)
    return static_cast<unsigned char>(static_cast<int>(rint(fmax(fmin(number, 127.0), -128.0))));
  }
};

}  // namespace convtune
