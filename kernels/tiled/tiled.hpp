#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// The portable implicit GEMM: every valid problem, on compute capability 8.0 and later.
std::unique_ptr<KernelFamily> make_tiled_family(const Device& device, Compiler& compiler);

}  // namespace convtune
