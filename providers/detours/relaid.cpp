#include "kernels/steps/rearrange.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

Rearrangements relaid_inputs(const Problem& problem) {
  Rearrangements all;
  for (const Tensor tensor : inputs_of(problem)) {
    const TensorShape shape = shape_of(problem, tensor);
    // With one channel or one position, both layouts are the same. A launch needs something to do, though.
    if (tensor == Tensor::x || (shape.channels > 1 && shape.positions() > 1))
      all.emplace_back(tensor, to_channels_last(shape, Layout::nchw, 1, shape.channels));
  }
  return all;
}

Rearrangements relaid_output(const Problem& problem) {
  return {{Tensor::y, to_channels_first(shape_of(problem, Tensor::y))}};
}

class RelaidDetour : public KernelDetour {
 public:
  explicit RelaidDetour(Compiler& compiler) : KernelDetour("relaid", compiler) {}

  std::unique_ptr<Plan> plan(const Problem& problem, const Problem& inner, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> channels_last = make_plan(inner);
    const auto before = std::make_shared<RearrangeStep>(problem.dtype, relaid_inputs(problem), cubin(problem, 0));
    const auto after = std::make_shared<RearrangeStep>(problem.dtype, relaid_output(problem), cubin(problem, 1));
    PlanInfo info = channels_last->info();
    const std::int64_t inputs_at = extend_workspace(info, before->target_bytes());
    const std::int64_t output_at = extend_workspace(info, after->target_bytes());
    return std::make_unique<CompoundPlan>(info, [=](const Operands& operands, cudaStream_t stream) {
      const bool overlaps = channels_last->info().dependent_launch;
      Operands relaid = before->placed_in(advanced_by(operands.workspace, inputs_at), operands);
      relaid.y = advanced_by(operands.workspace, output_at);
      before->launch(operands, relaid, stream, overlaps);
      channels_last->launch(relaid, stream);
      after->launch(relaid, operands, stream, overlaps);
    });
  }

 protected:
  /// A plain matrix product gains too little to pay for the copies.
  bool applies_to(const Problem& problem) const override {
    return problem.layout == Layout::nchw && problem.pass == Pass::fwd && !problem.is_pointwise();
  }

  Problem rewritten(Problem problem) const override {
    problem.layout = Layout::nhwc;
    return problem;
  }

  std::vector<std::string> sources(const Problem& problem) const override {
    return {RearrangeStep::source(problem.dtype, relaid_inputs(problem)),
            RearrangeStep::source(problem.dtype, relaid_output(problem))};
  }
};

}  // namespace

std::unique_ptr<Detour> make_relaid_detour(Compiler& compiler) { return std::make_unique<RelaidDetour>(compiler); }

}  // namespace convtune
