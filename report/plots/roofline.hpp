#pragma once

#include <span>
#include <string>

#include "report/analysis/devices.hpp"
#include "report/plots/chart.hpp"

namespace convtune {

/// A log-log roofline of one device: its measured ceilings, each layer's winner joined to cuDNN's best, and im2col at
/// the intensity of its unrolled traffic.
Chart roofline_chart(const LayerRefs& layers);

/// A self-contained file with each device's roofline, followed by the plots of its sweeps.
std::string roofline_svg(std::span<const LayerResult> results);

}  // namespace convtune
