#pragma once

#include "kernels/arguments.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// Whether the transforms take the problem, and it has the channels to repay them.
bool suits_winograd(const Problem& problem);

/// The 1x1 layer that multiplies the transformed tensors.
Problem winograd_products(const Problem& problem);

/// The transforms of the input and the filter, or that of the output with its epilogue.
class WinogradStep {
 public:
  /// `before` leaves out a constant filter, which `once` transforms.
  enum class When { before, after, once };

  static constexpr const char* kFile = "kernels/steps/winograd.cuh";
  static std::string source(const Problem& problem, When when, bool any_size);

  WinogradStep(const Problem& problem, When when, bool any_size, Compiler& compiler);

  void launch(const Operands& plain, const Operands& transformed, cudaStream_t stream, bool dependent_launch) const;

 private:
  KernelSizes sizes_;
  std::int64_t tiles_;
  unsigned blocks_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
