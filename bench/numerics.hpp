// The verifier's operands and bounds. docs/measuring.md gives the reasons.
#pragma once

#include <vector>

#include "bench/task.hpp"
#include "core/tensors.hpp"

namespace convtune {

struct OperandPatterns {
  Pattern first;  ///< of the two factors
  Pattern second;
  Pattern added;          ///< the bias and the residual
  double typical_output;  ///< the standard deviation of an output whose window is as full as the image allows

  /// Of one of the problem's inputs.
  Pattern of(const Problem& problem, Tensor input) const;
};

/// Small whole numbers, thinned out until every sum, and every part of one, is exact in the problem's type.
OperandPatterns integer_patterns(const Problem& problem);

/// Uniform values, scaled so that outputs are near 1 at any depth.
OperandPatterns random_patterns(const Problem& problem);

/// The most that |y - reference| / (|reference| + typical output) may be on random values.
double error_bound(const Problem& problem, Numerics numerics);

constexpr bool is_exact_on_integers(Numerics numerics) {
  return numerics == Numerics::direct || numerics == Numerics::tf32;
}

/// The same on whole numbers: 0 for an algorithm that only multiplies, adds and clamps them.
double integer_error_bound(const Problem& problem, Numerics numerics);

/// About `count` distinct pixels of the pass's output, in order: the first and last ones, the corners and borders of
/// the first and last plane, and a random spread.
std::vector<Count> sample_pixels(const Problem& problem, std::int64_t count);

}  // namespace convtune
