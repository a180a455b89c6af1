// The steps around a convolution, as chains of cuDNN's pointwise operations.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core/tensors.hpp"
#include "providers/cudnn/descriptor.hpp"

namespace convtune {

/// Numbers that cuDNN takes by value. It has no operation for hardsigmoid, which is built of these.
inline constexpr std::array<float, 2> kChainScalars{3, 1.0F / 6};

/// It takes the result of the one before, and at most one of three kinds of second operand.
struct PointwiseOperation {
  cudnnPointwiseMode_t mode;
  std::optional<Tensor> tensor;
  std::optional<std::size_t> scalar;  ///< in kChainScalars
  std::size_t steps_back = 0;         ///< if not 0, what the operation so many before this one took
  std::optional<std::pair<Descriptor::Attribute, double>> setting;
  std::optional<Tensor> tensor_scale;  ///< that `tensor` is first multiplied by
};

/// Throws Unsupported if the problem has a step that no graph of cuDNN's computes as it is defined.
void require_chains(const Problem& problem);

std::vector<PointwiseOperation> prologue_chain(const Prologue& prologue);
std::vector<PointwiseOperation> epilogue_chain(const Problem& problem);

}  // namespace convtune
