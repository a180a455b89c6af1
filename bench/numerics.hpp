// The verifier's operands and bounds. docs/measuring.md gives the reasons.
#pragma once

#include <vector>

#include "bench/task.hpp"
#include "core/measurement.hpp"

namespace convtune {

struct OperandPatterns {
  Pattern x;
  Pattern w;
  double typical_output;  ///< the standard deviation of an output whose window is as full as the image allows
};

/// Small whole numbers, thinned out until every sum, and every part of one, is exact in the problem's type.
OperandPatterns integer_patterns(const Problem& problem);

/// Uniform values, scaled so that outputs are near 1 at any depth.
OperandPatterns random_patterns(const Problem& problem);

/// The most that |y - reference| / (|reference| + typical output) may be on random values.
double error_bound(const Problem& problem, Numerics numerics);

/// The same on whole numbers: 0 for an algorithm that only multiplies and adds them.
double integer_error_bound(const Problem& problem, Numerics numerics);

/// About `count` distinct output pixels, in order: the first and last ones, the corners and borders of the first and
/// last image, and a random spread.
std::vector<Count> sample_pixels(const Problem& problem, std::int64_t count);

}  // namespace convtune
