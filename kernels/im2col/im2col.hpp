#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// The naive method, kept to show what it costs: unroll the input into global memory, then call cuBLAS.
std::unique_ptr<KernelFamily> make_im2col_family(const Device& device, Compiler& compiler);

}  // namespace convtune
