#pragma once

#include <vector>

#include "core/measurement.hpp"

namespace convtune {

/// The median of at least one sample, and its 95% confidence interval from order statistics, which assumes nothing of
/// the distribution. Under six samples no such interval exists, and their whole range stands in.
Timing summarize(std::vector<double> samples_us);

}  // namespace convtune
