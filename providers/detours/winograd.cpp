#include "kernels/steps/winograd.hpp"

#include "core/tensors.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

using When = WinogradStep::When;

class WinogradDetour : public KernelDetour {
 public:
  explicit WinogradDetour(Compiler& compiler) : KernelDetour("winograd", compiler) {}

  std::vector<std::string> files() const override { return {WinogradStep::kFile}; }

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> products = make_plan(trip.inner);
    const bool is_constant = trip.problem.constant_filter;
    const auto step = [&](When when) {
      return std::make_shared<WinogradStep>(trip.problem, when, trip.any_size, compiler());
    };
    PlanInfo info = with_steps_around(*products);
    info.numerics = Numerics::winograd;
    const std::array starts{append_room(info.workspace_bytes, trip.inner.x_bytes()),
                            append_room(is_constant ? info.prepared_bytes : info.workspace_bytes, trip.inner.w_bytes()),
                            append_room(info.workspace_bytes, trip.inner.y_bytes())};
    const auto transformed_in = [=](const Operands& operands) {
      return Operands{.x = advanced_by(operands.workspace, starts[0]),
                      .w = advanced_by(is_constant ? operands.prepared : operands.workspace, starts[1]),
                      .y = advanced_by(operands.workspace, starts[2]),
                      .workspace = operands.workspace,
                      .prepared = operands.prepared};
    };
    return std::make_unique<CompoundPlan>(
        info,
        [=, before = step(When::before), after = step(When::after)](const Operands& operands, cudaStream_t stream) {
          const Operands transformed = transformed_in(operands);
          before->launch(operands, transformed, stream, products->info().dependent_launch);
          products->launch(transformed, stream);
          after->launch(operands, transformed, stream, products->info().dependent_launch);
        },
        [=, once = is_constant ? step(When::once) : nullptr](const Operands& operands, cudaStream_t stream) {
          if (once) once->launch(operands, transformed_in(operands), stream, false);
        });
  }

 protected:
  bool applies_to(const Problem& problem) const override { return suits_winograd(problem); }
  Problem rewritten(Problem problem, std::string_view /*word*/) const override { return winograd_products(problem); }

  std::vector<std::string> sources(const Trip& trip) const override {
    std::vector<std::string> all;
    for (const When when : {When::before, When::after, When::once}) {
      if (when != When::once || trip.problem.constant_filter)
        all.push_back(WinogradStep::source(trip.problem, when, trip.any_size));
    }
    return all;
  }
};

}  // namespace

std::unique_ptr<Detour> make_winograd_detour(Compiler& compiler) { return std::make_unique<WinogradDetour>(compiler); }

}  // namespace convtune
