#pragma once

#include <span>
#include <string>

#include "core/measurement.hpp"

namespace convtune {

/// One self-contained page, which needs no network: for each device the verdict, the roofline, the layers with their
/// candidates, any sweeps, and advice. `note` is shown above all else.
std::string html_report(std::span<const LayerResult> results, std::string_view title = "", std::string_view note = "");

}  // namespace convtune
