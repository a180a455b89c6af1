// The kernel for under-aligned pointers, where a limit on the workspace leaves no room to copy the operands.
#pragma once

#include "core/provider.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// It depends only on the data type and the steps.
std::string plain_kernel_source(const Problem& problem);

std::unique_ptr<Plan> make_plain_plan(const Problem& problem, Compiler& compiler);

}  // namespace convtune
