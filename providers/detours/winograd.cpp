#include "kernels/steps/winograd.hpp"

#include "core/tensors.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

class WinogradDetour : public KernelDetour {
 public:
  explicit WinogradDetour(Compiler& compiler) : KernelDetour("winograd", compiler) {}

  std::unique_ptr<Plan> plan(const Problem& problem, const Problem& inner, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> products = make_plan(inner);
    const auto before = std::make_shared<WinogradStep>(problem, WinogradStep::When::before, cubin(problem, 0));
    const auto after = std::make_shared<WinogradStep>(problem, WinogradStep::When::after, cubin(problem, 1));
    PlanInfo info = products->info();
    info.numerics = Numerics::winograd;
    const std::array starts{extend_workspace(info, inner.x_bytes()), extend_workspace(info, inner.w_bytes()),
                            extend_workspace(info, inner.y_bytes())};
    return std::make_unique<CompoundPlan>(info, [=](const Operands& operands, cudaStream_t stream) {
      const auto part = [&](std::size_t i) { return advanced_by(operands.workspace, starts.at(i)); };
      const Operands transformed{part(0), part(1), part(2), operands.workspace};
      before->launch(operands, transformed, stream, products->info().dependent_launch);
      products->launch(transformed, stream);
      after->launch(operands, transformed, stream, products->info().dependent_launch);
    });
  }

 protected:
  bool applies_to(const Problem& problem) const override { return suits_winograd(problem); }
  Problem rewritten(Problem problem) const override { return winograd_products(problem); }

  std::vector<std::string> sources(const Problem& problem) const override {
    return {WinogradStep::source(problem, WinogradStep::When::before),
            WinogradStep::source(problem, WinogradStep::When::after)};
  }
};

}  // namespace

std::unique_ptr<Detour> make_winograd_detour(Compiler& compiler) { return std::make_unique<WinogradDetour>(compiler); }

}  // namespace convtune
