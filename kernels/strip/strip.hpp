#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// One filter for each channel, channels first, in any type.
std::unique_ptr<KernelFamily> make_strip_family(const Device& device, Compiler& compiler);

}  // namespace convtune
