#pragma once

#include "kernels/steps/rearrange.hpp"

namespace convtune {

/// Rearranged inputs for a plan. They are made in its workspace on every call, except a constant filter, which is made
/// once, in its prepared memory.
class InputCopies {
 public:
  static std::vector<std::string> sources(const Problem& problem, const Rearrangements& all);

  /// Takes its room after what `info` has so far, and adds it to that.
  InputCopies(const Problem& problem, const Rearrangements& all, Compiler& compiler, PlanInfo& info);

  /// Both return `operands` with the copies in place of the originals.
  Operands prepare_filter(const Operands& operands, cudaStream_t stream) const;
  Operands launch(const Operands& operands, cudaStream_t stream, bool dependent_launch) const;

 private:
  Operands with_prepared_filter(const Operands& operands) const;

  std::optional<RearrangeStep> once_;
  std::optional<RearrangeStep> each_call_;
  std::int64_t prepared_at_ = 0;
  std::int64_t workspace_at_ = 0;
};

}  // namespace convtune
