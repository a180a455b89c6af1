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

inline bool may_sum_fast(const Problem& problem) {
  return problem.dtype == DataType::fp8 && problem.depth() <= kLongestFp8Sum;
}

/// The prologue, the product and the epilogue. `handle` may be null. Throws Unsupported.
Descriptor operation_graph(const Problem& problem, GraphForm form, cudnnHandle_t handle);

/// Gives the pointers for one run of any plan of that graph.
class OperandBinder {
 public:
  explicit OperandBinder(const Problem& problem);

  Descriptor bind(const Operands& operands) const;

 private:
  std::vector<Tensor> tensors_;
  std::vector<std::int64_t> ids_;  ///< theirs, and then those of the scalars
};

}  // namespace convtune
