// The library's plans as the verifier and the timer take them.
#pragma once

#include <convtune/convtune.hpp>

#include "bench/backend.hpp"
#include "core/tensors.hpp"

namespace convtune {

class LibraryPlan : public Plan {
 public:
  /// `numerics` decides the bound that it is held to.
  LibraryPlan(api::Plan plan, const Problem& problem, Numerics numerics = Numerics::direct)
      : Plan({.workspace_bytes = plan.info().workspace_bytes,
              .numerics = numerics,
              .prepared_bytes = plan.info().prepared_bytes}),
        plan_(std::move(plan)),
        output_(output_of(problem.pass)) {}

  void launch(const Operands& operands, CUstream_st* stream) const override { plan_.run(as_given(operands), stream); }

  void prepare_filter(const Operands& operands, CUstream_st* stream) const override {
    plan_.prepare(as_given(operands), stream);
  }

  convtune_plan_info library_info() const { return plan_.info(); }

 private:
  api::Operands as_given(const Operands& operands) const {
    api::Operands given;
    given.x = operands.x;
    given.w = operands.w;
    given.y = operands.y;
    given.bias = operands.bias;
    given.residual = operands.residual;
    given.output = pointer_to(operands, output_);
    given.workspace = operands.workspace;
    given.workspace_bytes = info().workspace_bytes;
    given.scale = operands.scale;
    given.input_scale = operands.input_scale;
    given.input_shift = operands.input_shift;
    given.statistics = operands.statistics;
    given.prepared = operands.prepared;
    given.prepared_bytes = info().prepared_bytes;
    given.tensor_scale = operands.tensor_scale;
    given.residual_scale = operands.residual_scale;
    given.output_scale = operands.output_scale;
    given.backwards = operands.backwards ? 1 : 0;
    return given;
  }

  api::Plan plan_;
  Tensor output_;
};

/// Runs a plan with the tensors in `shifted` one element past an aligned address, and its workspace one byte past. That
/// workspace ends where the verifier's guard band begins. A slice moves there and back with the channels beside it, so
/// the verifier still sees a write to those.
class ShiftedPlan : public Plan {
 public:
  ShiftedPlan(const Plan& plan, const Problem& problem, Backend& backend, std::vector<Tensor> shifted)
      : Plan({.workspace_bytes = room_bytes(problem, shifted) + 1 + plan.info().workspace_bytes,
              .numerics = plan.info().numerics,
              .prepared_bytes = plan.info().prepared_bytes}),
        plan_(plan),
        problem_(problem),
        backend_(backend),
        shifted_(std::move(shifted)) {}

  void launch(const Operands& operands, CUstream_st* stream) const override {
    const Operands moved = move_in(operands);
    plan_.launch(moved, stream);
    for (const Tensor output : outputs_of(problem_)) {
      if (pointer_to(moved, output) != pointer_to(operands, output))
        backend_.copy(pointer_to(operands, output), pointer_to(moved, output), bytes_of(problem_, output));
    }
  }

  void prepare_filter(const Operands& operands, CUstream_st* stream) const override {
    plan_.prepare_filter(move_in(operands), stream);
  }

 private:
  static std::int64_t room_bytes(const Problem& problem, const std::vector<Tensor>& tensors) {
    std::int64_t bytes = 0;
    for (const Tensor tensor : tensors) bytes += round_up(bytes_of(problem, tensor) + 8, 256);
    return bytes;
  }

  Operands move_in(const Operands& operands) const {
    Operands moved = operands;
    for (const Tensor tensor : shifted_) {
      pointer_to(moved, tensor) = advanced_by(moved.workspace, element_bytes(type_of(problem_, tensor)));
      backend_.copy(pointer_to(moved, tensor), pointer_to(operands, tensor), bytes_of(problem_, tensor));
      moved.workspace = advanced_by(moved.workspace, room_bytes(problem_, {tensor}));
    }
    moved.workspace = advanced_by(moved.workspace, 1);
    return moved;
  }

  const Plan& plan_;
  Problem problem_;
  Backend& backend_;
  std::vector<Tensor> shifted_;
};

}  // namespace convtune
