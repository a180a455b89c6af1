// Upsampling by 2 and then a filter, as a transposed layer of stride 2 on the small image. Its phases have 2x2 taps
// where the filter has 3x3.
#include <utility>

#include "kernels/steps/fold_filter.hpp"
#include "kernels/steps/input_copies.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

Rearrangements flip_before_folding(const Problem& problem) { return {{Tensor::w, to_flipped_filter(problem)}}; }

/// The data gradient from the small image to the output. Nothing if there is none.
std::optional<Problem> as_transposed(Problem problem) {
  const auto upsampled = std::exchange(problem.prologue.upsampled, {});
  if (upsampled == std::array<bool, 3>{}) return std::nullopt;
  for (std::size_t i = 0; Axis * axis : {&problem.d, &problem.h, &problem.w}) {
    const bool is_upsampled = upsampled.at(i++);
    if (!is_reversible(*axis) || (is_upsampled && axis->dilation != 1)) return std::nullopt;
    *axis = reversed(*axis);
    if (!is_upsampled) continue;
    axis->taps += 1;
    axis->stride = 2;
  }
  problem = with_images_swapped(problem, Pass::dgrad);
  return find_defect(problem) ? std::nullopt : std::optional(problem);
}

class FoldedDetour : public KernelDetour {
 public:
  explicit FoldedDetour(Compiler& compiler) : KernelDetour("folded", compiler) {}

  std::vector<std::string> files() const override { return {RearrangeStep::kFile, FilterFold::kFile}; }

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> transposed = make_plan(trip.inner);
    PlanInfo info = with_steps_around(*transposed);
    const bool is_constant = trip.problem.constant_filter;
    const auto flip = std::make_shared<InputCopies>(trip.problem, flip_before_folding(trip.problem), compiler(), info);
    const auto fold = std::make_shared<FilterFold>(trip.problem, compiler());
    const auto folded_at = append_room(is_constant ? info.prepared_bytes : info.workspace_bytes, trip.inner.w_bytes());
    const auto inner_operands = [=](Operands operands) {
      std::swap(operands.x, operands.y);
      operands.w = advanced_by(is_constant ? operands.prepared : operands.workspace, folded_at);
      return operands;
    };
    return std::make_unique<CompoundPlan>(
        info,
        [=](const Operands& operands, cudaStream_t stream) {
          const Operands inner = inner_operands(operands);
          const bool overlaps = transposed->info().dependent_launch;
          if (!is_constant) fold->launch(flip->launch(operands, stream, overlaps).w, inner.w, stream, overlaps);
          transposed->launch(inner, stream);
        },
        [=](const Operands& operands, cudaStream_t stream) {
          if (!is_constant) return;
          const Operands inner = inner_operands(operands);
          fold->launch(flip->prepare_filter(operands, stream).w, inner.w, stream, false);
          transposed->prepare_filter(inner, stream);
        });
  }

 protected:
  bool applies_to(const Problem& problem) const override { return as_transposed(problem).has_value(); }

  Problem rewritten(Problem problem, std::string_view /*word*/) const override {
    return as_transposed(problem).value_or(problem);
  }

  std::vector<std::string> sources(const Trip& trip) const override {
    auto all = InputCopies::sources(trip.problem, flip_before_folding(trip.problem));
    all.push_back(FilterFold::source(trip.problem));
    return all;
  }
};

}  // namespace

std::unique_ptr<Detour> make_folded_detour(Compiler& compiler) { return std::make_unique<FoldedDetour>(compiler); }

}  // namespace convtune
