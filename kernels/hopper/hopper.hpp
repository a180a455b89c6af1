#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// The tuned implicit GEMM for compute capability 9.0: forward in fp16, bf16 and tf32, and both gradients in 16 bits.
std::unique_ptr<KernelFamily> make_hopper_family(const Device& device, Compiler& compiler);

}  // namespace convtune
