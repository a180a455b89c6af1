#pragma once

#include <span>
#include <string>

#include "core/measurement.hpp"

namespace convtune {

/// A self-contained log-log roofline, one panel a GPU: the measured ceilings, and each layer's winner joined to
/// cuDNN's best.
std::string roofline_svg(std::span<const LayerResult> results);

}  // namespace convtune
