// The one detour for whatever a provider does not fuse. What it runs follows from how the inner problem differs.
#include "kernels/steps/pointwise.hpp"
#include "kernels/steps/statistics.hpp"
#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

using StepKind = PointwiseStep::Kind;

constexpr std::string_view kEverythingApart = "unfused";

/// In 8 bits, the sums reach the epilogue's kernel in fp32.
Problem convolution_alone(Problem problem) {
  if (has_eight_bits(problem.dtype)) problem.output_dtype = DataType::fp32;
  return without_steps(problem);
}

/// For each image that must be packed or go through the prologue, a problem whose input it is.
std::vector<Problem> inputs_apart(const Trip& trip) {
  std::vector<Problem> all;
  for (const Pass pass : {Pass::fwd, Pass::dgrad}) {
    const Tensor image = input_of(pass);
    if (image == output_of(trip.problem.pass)) continue;
    if (trip.problem.prologue == trip.inner.prologue &&
        shape_of(trip.problem, image).pitch() == shape_of(trip.inner, image).pitch())
      continue;
    all.push_back(trip.problem);
    all.back().pass = pass;
  }
  return all;
}

bool is_output_packed_apart(const Trip& trip) {
  const Tensor output = output_of(trip.problem.pass);
  return shape_of(trip.problem, output).pitch() != shape_of(trip.inner, output).pitch() ||
         trip.problem.output_dtype != trip.inner.output_dtype;
}

bool is_epilogue_apart(const Trip& trip) {
  Epilogue epilogue = trip.problem.epilogue;
  epilogue.statistics = trip.inner.epilogue.statistics;
  return epilogue != trip.inner.epilogue || is_output_packed_apart(trip);
}

bool are_statistics_apart(const Trip& trip) {
  return trip.problem.epilogue.statistics != trip.inner.epilogue.statistics;
}

/// The kernels around the inner plan, and where their memory is.
class StepsApart {
 public:
  StepsApart(const Trip& trip, const Device& device, Compiler& compiler, PlanInfo& info)
      : output_(output_of(trip.problem.pass)), overlaps_(device.capability >= 90) {
    for (const Problem& own : inputs_apart(trip)) {
      const Tensor image = input_of(own.pass);
      inputs_.push_back(
          {image, append_room(info.workspace_bytes, bytes_of(trip.inner, image)), {own, StepKind::prologue, compiler}});
    }
    if (is_output_packed_apart(trip)) sums_at_ = append_room(info.workspace_bytes, bytes_of(trip.inner, output_));
    if (is_epilogue_apart(trip)) epilogue_.emplace(trip.problem, StepKind::epilogue, compiler);
    if (are_statistics_apart(trip))
      partials_at_ =
          append_room(info.workspace_bytes, statistics_.emplace(trip.problem, device, compiler).partial_bytes());
  }

  void launch(const Plan& inner, const Operands& operands, cudaStream_t stream) const {
    Operands plain = operands;
    // Each kernel starts where the one before it ended: the prologue's goes forwards, and the statistics' backwards.
    plain.backwards = !statistics_ && (operands.backwards || !inputs_.empty());
    for (const auto& [image, at, step] : inputs_) {
      pointer_to(plain, image) = advanced_by(operands.workspace, at);
      // It overlaps the kernel before the plan only if the plan says that it does.
      step.launch(pointer_to(operands, image), pointer_to(plain, image), operands, stream,
                  inner.info().dependent_launch);
    }
    if (sums_at_) pointer_to(plain, output_) = advanced_by(operands.workspace, *sums_at_);
    inner.launch(plain, stream);
    if (epilogue_)
      epilogue_->launch(pointer_to(plain, output_), pointer_to(operands, output_), operands, stream, overlaps_);
    if (statistics_) statistics_->launch(advanced_by(operands.workspace, partials_at_), operands, stream, overlaps_);
  }

 private:
  struct Input {
    Tensor image;
    std::int64_t at;
    PointwiseStep step;
  };

  Tensor output_;
  bool overlaps_;
  std::vector<Input> inputs_;
  std::optional<std::int64_t> sums_at_;
  std::optional<PointwiseStep> epilogue_;
  std::optional<StatisticsStep> statistics_;
  std::int64_t partials_at_ = 0;
};

class UnfusedDetour : public KernelDetour {
 public:
  UnfusedDetour(Device device, Compiler& compiler, Fusion fusion)
      : KernelDetour("unfused", compiler), device_(std::move(device)), fusion_(fusion) {}

  std::vector<std::string> files() const override {
    return {PointwiseStep::file(StepKind::prologue), PointwiseStep::file(StepKind::epilogue), StatisticsStep::kFile,
            StatisticsJoin::kFile};
  }

  /// From the fewest steps apart to the most. A word that would repeat an earlier one's inner problem is left out.
  std::vector<Route> routes_for(const Problem& problem) const override {
    if (!applies_to(problem)) return {};
    // Its kernels could not convert, and cuDNN has no plan there either.
    if (problem.dtype == DataType::fp8 && device_.capability < 89) return {};
    std::vector<Route> routes;
    std::vector<Problem> asked{problem};
    for (const std::string word : {"unfused=input", "unfused=statistics", "unfused=input+statistics", "unfused"}) {
      const Problem inner = rewritten(problem, word);
      if (std::ranges::count(asked, inner) > 0) continue;
      asked.push_back(inner);
      const bool moves_only_statistics =
          word == (problem.prologue == Prologue{} ? "unfused=statistics" : "unfused=input+statistics");
      routes.push_back({word, fusion_ == Fusion::trusted && !moves_only_statistics});
    }
    return routes;
  }

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override {
    const std::shared_ptr<Plan> plain = make_plan(trip.inner);
    PlanInfo info = with_steps_around(*plain);
    const auto steps = std::make_shared<StepsApart>(trip, device_, compiler(), info);
    return std::make_unique<CompoundPlan>(
        info, [=](const Operands& operands, cudaStream_t stream) { steps->launch(*plain, operands, stream); },
        [=](const Operands& operands, cudaStream_t stream) { plain->prepare_filter(operands, stream); });
  }

  /// An upsampled input, or an output of wider sums, is larger than the one that is there.
  Operands lend(const Trip& trip, TrialMemory& memory, std::int64_t workspace_bytes) const override {
    const Tensor image = has_eight_bits(trip.problem.dtype) ? Tensor::y : input_of(trip.problem.pass);
    if (bytes_of(trip.inner, image) <= bytes_of(trip.problem, image)) return memory.lend(workspace_bytes);
    const std::int64_t image_at = append_room(workspace_bytes, bytes_of(trip.inner, image));
    Operands operands = memory.lend(workspace_bytes);
    pointer_to(operands, image) = advanced_by(operands.workspace, image_at);
    return operands;
  }

 protected:
  bool applies_to(const Problem& problem) const override { return problem != convolution_alone(problem); }

  Problem rewritten(Problem problem, std::string_view word) const override {
    if (word == kEverythingApart) return convolution_alone(problem);
    if (word.ends_with("statistics")) problem.epilogue.statistics = Per::none;
    if (word.find("input") == std::string_view::npos) return problem;
    problem.prologue = {};
    wider_channels_of(problem.slices, input_of(problem.pass)) = 0;
    return problem;
  }

  std::vector<std::string> sources(const Trip& trip) const override {
    std::vector<std::string> all;
    for (const Problem& own : inputs_apart(trip)) all.push_back(PointwiseStep::source(own, StepKind::prologue));
    if (is_epilogue_apart(trip)) all.push_back(PointwiseStep::source(trip.problem, StepKind::epilogue));
    if (are_statistics_apart(trip))
      all.insert(all.end(), {StatisticsStep::source(trip.problem), StatisticsJoin::source(trip.problem.output_type())});
    return all;
  }

 private:
  Device device_;
  Fusion fusion_;
};

}  // namespace

std::unique_ptr<Detour> make_unfused_detour(const Device& device, Compiler& compiler, Fusion fusion) {
  return std::make_unique<UnfusedDetour>(device, compiler, fusion);
}

}  // namespace convtune
