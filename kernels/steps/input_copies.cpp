#include "kernels/steps/input_copies.hpp"

namespace convtune {
namespace {

Rearrangements copies_made(const Problem& problem, Rearrangements all, bool once) {
  std::erase_if(
      all, [&](const Rearrangement& move) { return (problem.constant_filter && move.tensor == Tensor::w) != once; });
  return all;
}

}  // namespace

std::vector<std::string> InputCopies::sources(const Problem& problem, const Rearrangements& all) {
  std::vector<std::string> sources;
  for (const bool once : {false, true}) {
    if (const auto moves = copies_made(problem, all, once); !moves.empty())
      sources.push_back(RearrangeStep::source(problem.dtype, moves));
  }
  return sources;
}

InputCopies::InputCopies(const Problem& problem, const Rearrangements& all, Compiler& compiler, PlanInfo& info) {
  if (const auto moves = copies_made(problem, all, true); !moves.empty())
    prepared_at_ = append_room(info.prepared_bytes, once_.emplace(problem.dtype, moves, compiler).target_bytes());
  if (const auto moves = copies_made(problem, all, false); !moves.empty())
    workspace_at_ =
        append_room(info.workspace_bytes, each_call_.emplace(problem.dtype, moves, compiler).target_bytes());
}

Operands InputCopies::with_prepared_filter(const Operands& operands) const {
  return once_ ? once_->placed_in(advanced_by(operands.prepared, prepared_at_), operands) : operands;
}

Operands InputCopies::prepare_filter(const Operands& operands, cudaStream_t stream) const {
  const Operands copies = with_prepared_filter(operands);
  if (once_) once_->launch(operands, copies, stream, false);
  return copies;
}

Operands InputCopies::launch(const Operands& operands, cudaStream_t stream, bool dependent_launch) const {
  if (!each_call_) return with_prepared_filter(operands);
  const Operands copies =
      each_call_->placed_in(advanced_by(operands.workspace, workspace_at_), with_prepared_filter(operands));
  each_call_->launch(operands, copies, stream, dependent_launch);
  return copies;
}

}  // namespace convtune
