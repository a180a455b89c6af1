#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// Layers with few channels on one side: stems, output heads and narrow groups, in fp16 and bf16, channels last.
std::unique_ptr<KernelFamily> make_window_family(const Device& device, Compiler& compiler);

}  // namespace convtune
