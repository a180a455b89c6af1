#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// 1x1 layers with few input channels, channels first, on planes of any alignment.
std::unique_ptr<KernelFamily> make_expand_family(const Device& device, Compiler& compiler);

}  // namespace convtune
