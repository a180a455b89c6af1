#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// One filter for each channel, channels last, in any type.
std::unique_ptr<KernelFamily> make_depthwise_family(const Device& device, Compiler& compiler);

}  // namespace convtune
