#include "kernels/steps/pointwise.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

class UnfusedDetour : public KernelDetour {
 public:
  UnfusedDetour(const Device& device, Compiler& compiler)
      : KernelDetour("unfused", compiler), has_dependent_launch_(device.capability >= 90) {}

  std::unique_ptr<Plan> plan(const Problem& problem, const Problem& inner, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> plain = make_plan(inner);
    // cuDNN has hundreds of candidates a problem, and they share one loaded kernel.
    if (!step_ || step_problem_ != problem) step_ = std::make_shared<PointwiseStep>(problem, cubin(problem));
    step_problem_ = problem;
    PlanInfo info = plain->info();
    info.alignment_bytes = std::max(info.alignment_bytes, 16);
    return std::make_unique<CompoundPlan>(
        info, [plain, step = step_, overlaps = has_dependent_launch_](const Operands& operands, cudaStream_t stream) {
          plain->launch(operands, stream);
          step->launch(operands, stream, overlaps);
        });
  }

 protected:
  bool applies_to(const Problem& problem) const override { return problem.epilogue != Epilogue{}; }

  Problem rewritten(Problem problem) const override {
    problem.epilogue = {};
    return problem;
  }

  std::vector<std::string> sources(const Problem& problem) const override { return {PointwiseStep::source(problem)}; }

 private:
  bool has_dependent_launch_;
  Problem step_problem_;
  std::shared_ptr<const PointwiseStep> step_;
};

}  // namespace

std::unique_ptr<Detour> make_unfused_detour(const Device& device, Compiler& compiler) {
  return std::make_unique<UnfusedDetour>(device, compiler);
}

}  // namespace convtune
