#pragma once

#include <span>
#include <string>

#include "core/measurement.hpp"

namespace convtune {

/// The winners' total time, weighted by count, and what each of cuDNN's ways of choosing would have cost. Results from
/// different GPUs, L2 modes or objectives are summed apart. The text ends in a newline.
std::string format_summary(std::span<const LayerResult> results);

}  // namespace convtune
