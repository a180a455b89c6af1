#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// Weight gradients of narrow groups and of stems, channels last, on tensor cores.
std::unique_ptr<KernelFamily> make_narrow_family(const Device& device, Compiler& compiler);

}  // namespace convtune
