#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// Layers with up to 8 output channels and stride 1, channels last, on tensor cores.
std::unique_ptr<KernelFamily> make_head_family(const Device& device, Compiler& compiler);

}  // namespace convtune
