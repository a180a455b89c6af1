// The verifier's operands and bounds. docs/measuring.md gives the reasons.
#pragma once

#include <vector>

#include "bench/task.hpp"
#include "core/tensors.hpp"

namespace convtune {

struct OperandPatterns {
  Pattern first;  ///< of the two factors
  Pattern second;
  Pattern bias;
  Pattern input_affine;   ///< the prologue's scale and shift
  Pattern scale;          ///< the epilogue's
  double typical_output;  ///< the standard deviation of an output whose window is as full as the image allows
  Pattern residual = bias;
  double tensor_scale = 0.5;  ///< these three are exact on whole numbers, and make ties for the rounding
  double residual_scale = 2;
  double output_scale = 0.5;

  /// Of one of the problem's inputs.
  Pattern of(const Problem& problem, Tensor input) const;
};

/// Small whole numbers, thinned out until every sum, and every part of one, is exact in the problem's type.
OperandPatterns integer_patterns(const Problem& problem);

/// Uniform values, scaled so that outputs are near 1 at any depth. Those of 8 bits fill their range, and some saturate.
OperandPatterns random_patterns(const Problem& problem);

/// Random values that give a channel a mean of about 100 times its deviation: through the bias or the residual, or
/// else, away from the padding, through an input that is nearly constant.
OperandPatterns off_centre_patterns(const Problem& problem);

/// The most that |y - reference| / (|reference| + typical output) may be on random values. In an 8-bit problem, y is
/// taken before it is rounded to the output's type.
double error_bound(const Problem& problem, Numerics numerics);

constexpr bool is_exact_on_integers(Numerics numerics) {
  return numerics == Numerics::direct || numerics == Numerics::tf32;
}

/// Whether every sum is exact on whole numbers: the plan only multiplies and adds them, and the prologue keeps them
/// whole.
bool has_exact_sums(const Problem& problem, Numerics numerics);

/// The unit roundoff of the type that sums are in.
double sum_rounding(const Problem& problem);

/// The same as error_bound on whole numbers: 0 for an algorithm that only multiplies, adds and clamps them.
double integer_error_bound(const Problem& problem, Numerics numerics);

/// About `count` distinct pixels of the pass's output, in order: the first and last ones, the corners and borders of
/// the first and last plane, and a random spread.
std::vector<Count> sample_pixels(const Problem& problem, std::int64_t count);

}  // namespace convtune
