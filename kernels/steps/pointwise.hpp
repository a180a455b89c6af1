#pragma once

#include "core/provider.hpp"
#include "kernels/kernel.hpp"

namespace convtune {

/// Applies a problem's epilogue to `y`, which holds the plain convolution.
class PointwiseStep {
 public:
  static std::string source(const Problem& problem);

  PointwiseStep(const Problem& problem, std::string cubin);

  void launch(const Operands& operands, cudaStream_t stream, bool dependent_launch) const;

 private:
  std::int64_t elements_;
  unsigned blocks_;
  Kernel kernel_;
};

}  // namespace convtune
