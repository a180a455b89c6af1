#pragma once

#include "kernels/arguments.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// Whether the problem has no prologue, statistics or slice.
inline bool has_only_an_epilogue(const Problem& problem) {
  return problem.prologue == Prologue{} && problem.epilogue.statistics == Per::none && problem.slices == Slices{};
}

/// For F(4x4, 3x3), the transforms of the input and the filter, or that of the output with its epilogue.
class WinogradStep {
 public:
  /// `before` leaves out a constant filter, which `once` transforms.
  enum class When { before, after, once };

  static constexpr const char* kName = "winograd";
  static constexpr const char* kFile = "kernels/steps/winograd.cuh";
  /// Whether the transforms take the problem, and it has the channels to repay them.
  static bool suits(const Problem& problem);
  /// The layer that multiplies the transformed tensors.
  static Problem products(const Problem& problem);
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
