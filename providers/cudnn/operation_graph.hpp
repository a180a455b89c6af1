// A problem in the backend API's own terms.
#pragma once

#include "core/tensors.hpp"
#include "providers/cudnn/descriptor.hpp"
#include "providers/cudnn/engine_config.hpp"

namespace convtune {

/// The alignment that every tensor is declared with.
inline constexpr int kGraphAlignmentBytes = 32;

/// Whether the problem is one plain matrix product, or one for each image.
bool is_matmul(const Problem& problem);

/// The product, and then the epilogue. `handle` may be null. Throws Unsupported.
Descriptor operation_graph(const Problem& problem, GraphForm form, cudnnHandle_t handle);

/// The pointers for one run of any plan of that graph. `tensors` is tensors_of its problem.
Descriptor bind_operands(std::span<const Tensor> tensors, const Operands& operands);

}  // namespace convtune
