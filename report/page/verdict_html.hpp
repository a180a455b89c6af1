#pragma once

#include <string>

#include "report/analysis/devices.hpp"

namespace convtune {

/// The verdict in words, a bar for each way of choosing, and each variant's totals.
std::string verdict_html(const LayerRefs& layers);

}  // namespace convtune
