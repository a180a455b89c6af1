#pragma once

#include "kernels/hopper/config.hpp"

namespace convtune {

/// The other kernels that a configuration's plan runs.
std::vector<std::string> hopper_step_sources(const Problem& problem, const HopperConfig& config);

/// `source` is the configuration's own.
std::unique_ptr<Plan> make_hopper_plan(const Problem& problem, const HopperConfig& config, const HopperLayout& layout,
                                       const std::string& source, Compiler& compiler);

}  // namespace convtune
