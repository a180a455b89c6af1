#pragma once

#include "core/device.hpp"
#include "core/tensors.hpp"

namespace convtune {

/// Throws InputError unless the device is the CPU or this thread's current GPU.
void enter_device(const Device& device);

/// Runs a plan on a caller's memory, whatever its alignment: under-aligned operands go through aligned copies in the
/// workspace. Any number of threads may run it at once, and it allocates nothing unless it throws.
class Runner {
 public:
  Runner(const Problem& problem, Device device, std::unique_ptr<Plan> plan);

  /// Has a plan that needs no alignment and no workspace take the place of the copies.
  void fall_back_on(std::unique_ptr<Plan> plain) { plain_ = std::move(plain); }

  const PlanInfo& info() const { return plan_->info(); }
  const Problem& problem() const { return problem_; }

  /// Enough for any pointers.
  std::int64_t workspace_bytes() const;

  /// Throws InputError for memory that does not suit the problem, and what the plan throws.
  void run(const Operands& operands, std::int64_t workspace_bytes, CUstream_st* stream) const;

 private:
  struct Part {
    Tensor tensor;
    std::int64_t bytes;
  };

  void check_memory(const Operands& operands, std::int64_t workspace_bytes) const;
  bool is_aligned(const void* pointer) const;
  /// The CPU's providers ask for alignment only for the sake of their workspace.
  bool needs_copy(const void* operand) const { return device_.is_gpu() && !is_aligned(operand); }
  std::int64_t padded(std::int64_t bytes) const { return round_up(bytes, info().alignment_bytes); }
  void run_on_copies(const Operands& operands, CUstream_st* stream) const;

  Problem problem_;
  Device device_;
  std::vector<Part> parts_;  ///< the output last
  std::unique_ptr<Plan> plan_;
  std::unique_ptr<Plan> plain_;
};

}  // namespace convtune
