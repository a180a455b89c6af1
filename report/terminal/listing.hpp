#pragma once

#include <span>
#include <string>

#include "core/measurement.hpp"

namespace convtune {

/// One line a layer: its problem, device, winner, time, and speed-up over cuDNN's best.
std::string format_listing(std::span<const LayerResult> results);

}  // namespace convtune
