// A prologue or an epilogue as a kernel of its own, for any pass and rank. One kernel serves every size.
#pragma once

#include "kernels/arguments.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

class PointwiseStep {
 public:
  enum class Kind {
    prologue,  ///< from the pass's input to a packed tensor, upsampled
    epilogue,  ///< from packed sums to the pass's output, but for the statistics
  };

  static std::string file(Kind kind);
  static std::string source(const Problem& problem, Kind kind);

  PointwiseStep(const Problem& problem, Kind kind, Compiler& compiler);

  /// For an epilogue whose output is packed and of the sums' type, `from` may be `to`.
  void launch(const void* from, void* to, const Operands& operands, cudaStream_t stream, bool dependent_launch) const;

 private:
  KernelSizes sizes_;
  int width_;
  unsigned blocks_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
