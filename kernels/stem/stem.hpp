#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// Layers with under 8 input channels, channels last, on tensor cores.
std::unique_ptr<KernelFamily> make_stem_family(const Device& device, Compiler& compiler);

}  // namespace convtune
