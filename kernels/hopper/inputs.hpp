// The copy engine reads channels last, in pieces of 16 bytes. Inputs that are not so are first copied to the workspace.
#pragma once

#include "core/device.hpp"
#include "kernels/steps/rearrange.hpp"

namespace convtune {

/// Why the family does not take the problem; nothing if it does.
std::optional<std::string> find_hopper_obstacle(const Problem& problem, const Device& device);

/// The problem as the kernel sees it, with its channels padded. The layout is that of the output alone.
Problem with_engine_channels(Problem problem);

/// Empty if the copy engine can read both inputs where they are.
Rearrangements engine_inputs(const Problem& problem);

}  // namespace convtune
