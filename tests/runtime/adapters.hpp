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
      : Plan({.workspace_bytes = plan.info().workspace_bytes, .numerics = numerics}),
        plan_(std::move(plan)),
        problem_(problem) {}

  void launch(const Operands& operands, CUstream_st* stream) const override {
    api::Operands given;
    given.x = operands.x;
    given.w = operands.w;
    given.y = operands.y;
    given.bias = problem_.epilogue.bias ? operands.bias : nullptr;
    given.residual = problem_.epilogue.residual ? operands.residual : nullptr;
    given.output = pointer_to(operands, output_of(problem_.pass));
    given.workspace = operands.workspace;
    given.workspace_bytes = info().workspace_bytes;
    plan_.run(given, stream);
  }

  convtune_plan_info library_info() const { return plan_.info(); }

 private:
  api::Plan plan_;
  Problem problem_;
};

/// Runs a plan with the tensors in `shifted` one element past an aligned address, and its workspace one byte past. That
/// workspace ends where the verifier's guard band begins.
class ShiftedPlan : public Plan {
 public:
  ShiftedPlan(const Plan& plan, const Problem& problem, Backend& backend, std::vector<Tensor> shifted)
      : Plan({.workspace_bytes = room_bytes(problem) * std::ssize(shifted) + 1 + plan.info().workspace_bytes,
              .numerics = plan.info().numerics}),
        plan_(plan),
        problem_(problem),
        backend_(backend),
        shifted_(std::move(shifted)) {}

  void launch(const Operands& operands, CUstream_st* stream) const override {
    Operands moved = operands;
    for (const Tensor tensor : shifted_) {
      pointer_to(moved, tensor) = advanced_by(moved.workspace, element_bytes(problem_.dtype));
      backend_.copy(pointer_to(moved, tensor), pointer_to(operands, tensor), bytes_of(problem_, tensor));
      moved.workspace = advanced_by(moved.workspace, room_bytes(problem_));
    }
    moved.workspace = advanced_by(moved.workspace, 1);
    plan_.launch(moved, stream);
    const Tensor output = output_of(problem_.pass);
    if (pointer_to(moved, output) != pointer_to(operands, output))
      backend_.copy(pointer_to(operands, output), pointer_to(moved, output), bytes_of(problem_, output));
  }

 private:
  static std::int64_t room_bytes(const Problem& problem) {
    return round_up(std::max({problem.x_bytes(), problem.w_bytes(), problem.y_bytes()}) + 8, 256);
  }

  const Plan& plan_;
  Problem problem_;
  Backend& backend_;
  std::vector<Tensor> shifted_;
};

}  // namespace convtune
