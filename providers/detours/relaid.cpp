#include "kernels/steps/input_copies.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

Rearrangements relaid_inputs(const Trip& trip) {
  Rearrangements all;
  for (const Tensor tensor : inputs_of(trip.problem)) {
    if (tensor > Tensor::residual || tensor == Tensor::bias) continue;
    // With one channel or one position, a packed tensor is the same in both layouts.
    const TensorShape shape = shape_of(trip.problem, tensor);
    const bool is_single = shape.positions() == 1 && (tensor == Tensor::w || !trip.any_size);
    if (shape.wider_channels == 0 && (shape.channels == 1 || is_single)) continue;
    all.push_back(rearrangement_of(trip.problem, tensor, trip.any_size, [](const TensorShape& sized) {
      return to_channels_last(sized, Layout::nchw, 1, sized.channels);
    }));
  }
  return all;
}

Rearrangements relaid_output(const Trip& trip) {
  return {rearrangement_of(trip.problem, output_of(trip.problem.pass), trip.any_size, to_channels_first)};
}

class RelaidDetour : public KernelDetour {
 public:
  RelaidDetour(Compiler& compiler, bool is_last_resort)
      : KernelDetour("relaid", compiler), is_last_resort_(is_last_resort) {}

  std::vector<std::string> files() const override { return {RearrangeStep::kFile}; }

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> channels_last = make_plan(trip.inner);
    PlanInfo info = with_steps_around(*channels_last);
    info.any_size = trip.any_size;
    const auto before = std::make_shared<InputCopies>(trip.problem, relaid_inputs(trip), compiler(), info);
    const auto after = std::make_shared<RearrangeStep>(trip.problem.dtype, relaid_output(trip), compiler());
    const std::int64_t output_at = append_room(info.workspace_bytes, after->target_bytes());
    return std::make_unique<CompoundPlan>(
        info,
        [=](const Operands& operands, cudaStream_t stream) {
          const bool overlaps = channels_last->info().dependent_launch;
          const Operands relaid =
              after->placed_in(advanced_by(operands.workspace, output_at), before->launch(operands, stream, overlaps));
          channels_last->launch(relaid, stream);
          after->launch(relaid, operands, stream, overlaps);
        },
        [=](const Operands& operands, cudaStream_t stream) {
          channels_last->prepare_filter(before->prepare_filter(operands, stream), stream);
        });
  }

 protected:
  /// A plain matrix product gains too little to pay for the copies, unless it sums over the pixels.
  bool applies_to(const Problem& problem) const override {
    return problem.layout == Layout::nchw && (!problem.is_pointwise() || problem.pass == Pass::wgrad);
  }

  /// With one channel on both sides the layouts agree, and only a family that insists on channels last gains anything.
  Route route_for(const Problem& problem) const override {
    return {.word = "relaid", .is_last_resort = is_last_resort_ || std::max(problem.c, problem.k) == 1};
  }

  Problem rewritten(Problem problem, std::string_view /*word*/) const override {
    problem.layout = Layout::nhwc;
    problem.slices = {};
    return problem;
  }

  std::vector<std::string> sources(const Trip& trip) const override {
    auto all = InputCopies::sources(trip.problem, relaid_inputs(trip));
    all.push_back(RearrangeStep::source(trip.problem.dtype, relaid_output(trip)));
    return all;
  }

 private:
  bool is_last_resort_;
};

}  // namespace

std::unique_ptr<Detour> make_relaid_detour(Compiler& compiler, bool is_last_resort) {
  return std::make_unique<RelaidDetour>(compiler, is_last_resort);
}

}  // namespace convtune
