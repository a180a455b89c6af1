#pragma once

#include "kernels/kernel.hpp"

namespace convtune {

/// Whether the transforms take the problem, and it has the channels to repay them.
bool suits_winograd(const Problem& problem);

/// The 1x1 layer that multiplies the transformed tensors.
Problem winograd_products(const Problem& problem);

/// The transforms of the input and the filter, or that of the output with its epilogue.
class WinogradStep {
 public:
  enum class When { before, after };

  static std::string source(const Problem& problem, When when);

  WinogradStep(const Problem& problem, When when, std::string cubin);

  void launch(const Operands& plain, const Operands& transformed, cudaStream_t stream, bool dependent_launch) const;

 private:
  std::int64_t tiles_;
  unsigned blocks_;
  Kernel kernel_;
};

}  // namespace convtune
