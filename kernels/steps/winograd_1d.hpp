#pragma once

#include "kernels/steps/winograd.hpp"

namespace convtune {

/// As WinogradStep, for F(2, 3) along the width of a 16-bit layer with a constant filter.
class Winograd1dStep {
 public:
  using When = WinogradStep::When;

  static constexpr const char* kName = "winograd1d";
  static constexpr const char* kFile = "kernels/steps/winograd_1d.cuh";
  static bool suits(const Problem& problem);
  static Problem products(Problem problem);
  /// Its sizes always come at run time.
  static std::string source(const Problem& problem, When when, bool any_size);

  Winograd1dStep(const Problem& problem, When when, bool any_size, Compiler& compiler);

  void launch(const Operands& plain, const Operands& transformed, cudaStream_t stream, bool dependent_launch) const;

 private:
  Tensor tensor_;
  unsigned rows_, pairs_;
  int width_;
  unsigned blocks_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
