#pragma once

#include "core/device.hpp"
#include "runtime/footprint.hpp"

namespace convtune {

/// Throws InputError unless the device is the CPU or this thread's current GPU.
void enter_device(const Device& device);

/// Runs a plan on a caller's memory, whatever its alignment: under-aligned operands go through aligned copies in the
/// workspace. Any number of threads may run it at once, and it allocates nothing unless it throws.
class Runner {
 public:
  Runner(const Problem& problem, Device device, std::unique_ptr<Plan> plan);

  /// Has a plan that needs no alignment and no workspace take the place of the copies. With none, a run that would need
  /// them is refused.
  void forgo_copies(std::unique_ptr<Plan> plain) {
    makes_copies_ = false;
    plain_ = std::move(plain);
  }

  const PlanInfo& info() const { return plan_->info(); }
  const Problem& problem() const { return problem_; }

  /// Enough for any pointers.
  std::int64_t workspace_bytes() const;

  /// Throws InputError for memory that does not suit the problem, and what the plan throws. The sizes are those of
  /// `operands.workspace` and `operands.prepared`.
  void run(const Operands& operands, std::int64_t workspace_bytes, CUstream_st* stream,
           std::int64_t prepared_bytes = 0) const;

  /// Writes `operands.prepared` from `operands.w`, if the plan has anything to prepare. Throws as `run` does.
  void prepare(const Operands& operands, std::int64_t workspace_bytes, CUstream_st* stream,
               std::int64_t prepared_bytes) const;

 private:
  struct Part {
    Tensor tensor;
    const char* name;  ///< in convtune_operands
    int element_bytes;
    Footprint footprint;
  };

  Part part_for(Tensor tensor) const;
  std::span<const Part> inputs() const { return std::span(parts_).first(input_count_); }
  std::span<const Part> outputs() const { return std::span(parts_).subspan(input_count_); }

  /// The operand, which is there and at a multiple of its element's size.
  static Occupied checked(const Part& part, const Operands& operands);
  Occupied checked_prepared(const Operands& operands, std::int64_t given_bytes) const;
  void check_memory(const Operands& operands, std::int64_t workspace_bytes, std::int64_t prepared_bytes) const;
  void check_workspace(const Operands& operands, std::int64_t given_bytes, std::int64_t needed_bytes,
                       const char* purpose) const;

  /// How far the next multiple of the plan's alignment is.
  std::int64_t gap_after(const void* pointer) const;
  /// The CPU's providers ask for alignment only for the sake of their workspace.
  bool needs_copy(const void* operand) const { return device_.is_gpu() && gap_after(operand) != 0; }
  /// A slice's copy keeps its gaps, since the plan has its strides built in.
  std::int64_t copy_bytes(const Part& part) const { return round_up(part.footprint.span(), info().alignment_bytes); }
  void run_on_copies(const Operands& operands, CUstream_st* stream) const;

  Problem problem_;
  Device device_;
  std::vector<Part> parts_;  ///< the inputs, and then the outputs
  std::size_t input_count_;
  std::vector<Tensor> absent_;  ///< the steps' operands that the problem does not have
  std::unique_ptr<Plan> plan_;
  bool makes_copies_ = true;
  std::unique_ptr<Plan> plain_;
};

}  // namespace convtune
