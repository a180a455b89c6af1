#include "kernels/steps/input_copies.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

Rearrangements filter_flip(const Problem& problem) { return {{Tensor::w, to_flipped_filter(problem)}}; }

class FlippedDetour : public KernelDetour {
 public:
  explicit FlippedDetour(Compiler& compiler) : KernelDetour("flipped", compiler) {}

  std::vector<std::string> files() const override { return {RearrangeStep::kFile}; }

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> forward = make_plan(trip.inner);
    PlanInfo info = with_steps_around(*forward);
    const auto flip = std::make_shared<InputCopies>(trip.problem, filter_flip(trip.problem), compiler(), info);
    return std::make_unique<CompoundPlan>(
        info,
        [=](const Operands& operands, cudaStream_t stream) {
          Operands flipped = flip->launch(operands, stream, forward->info().dependent_launch);
          std::swap(flipped.x, flipped.y);
          forward->launch(flipped, stream);
        },
        [=](const Operands& operands, cudaStream_t stream) {
          forward->prepare_filter(flip->prepare_filter(operands, stream), stream);
        });
  }

 protected:
  bool applies_to(const Problem& problem) const override {
    return problem.pass == Pass::dgrad &&
           std::ranges::all_of(problem.axes(), [](const Axis& axis) { return axis.stride == 1; });
  }

  /// A family that reads the filter in place is spared the copy, which costs nothing only if the filter is constant.
  Route route_for(const Problem& problem) const override {
    return {.word = "flipped", .is_long_shot = !problem.constant_filter};
  }

  Problem rewritten(Problem problem, std::string_view /*word*/) const override {
    for (Axis* axis : {&problem.d, &problem.h, &problem.w}) {
      if (!is_reversible(*axis)) throw Unsupported("takes only data gradients with less padding than the filter spans");
      *axis = reversed(*axis);
    }
    problem = with_images_swapped(problem, Pass::fwd);
    if (const auto defect = find_defect(problem)) throw Unsupported("as a forward pass, " + *defect);
    return problem;
  }

  std::vector<std::string> sources(const Trip& trip) const override {
    return InputCopies::sources(trip.problem, filter_flip(trip.problem));
  }
};

}  // namespace

std::unique_ptr<Detour> make_flipped_detour(Compiler& compiler) { return std::make_unique<FlippedDetour>(compiler); }

}  // namespace convtune
