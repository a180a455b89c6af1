#pragma once

#include "kernels/compiler.hpp"

namespace convtune {

/// After upsampling, a pixel of the input meets two neighbouring taps. This adds those up, in a forward problem's
/// flipped filter (see rearrange.hpp), which so gains a tap along each upsampled axis.
class FilterFold {
 public:
  static constexpr const char* kFile = "kernels/steps/fold_filter.cuh";
  static std::string source(const Problem& problem);

  FilterFold(const Problem& problem, Compiler& compiler);

  void launch(const void* flipped, void* folded, cudaStream_t stream, bool dependent_launch) const;

 private:
  std::int64_t pieces_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
