// A problem as a simpler one over the same memory. It needs no kernel and no workspace.
#include <utility>

#include "providers/detours/parts.hpp"

namespace convtune {
namespace {

/// Whether the windows along the axis cover it exactly, each position once.
bool is_cut_into_patches(const Axis& axis) {
  return axis.pad == 0 && axis.pad_end == 0 && axis.reach() == axis.taps &&
         (axis.size == axis.taps || (axis.stride == axis.taps && axis.size % axis.taps == 0));
}

bool is_untouched(const Axis& axis) { return axis.taps == 1 && is_cut_into_patches(axis); }

/// A patch's taps lie next to its channels, in the input and the filter alike, so they can become channels.
bool may_gain_channels(const Problem& problem) {
  return problem.groups == 1 && problem.slices.x == 0 &&
         (problem.pass != Pass::dgrad || problem.epilogue == Epilogue{});
}

/// Where the filter covers the whole image.
Problem as_matrix(Problem problem) {
  const auto is_one_patch = [](const Axis& axis) { return is_cut_into_patches(axis) && axis.output() == 1; };
  if (!may_gain_channels(problem) || !std::ranges::all_of(problem.axes(), is_one_patch)) return problem;
  problem.c = problem.depth();
  problem.d = problem.h = problem.w = {};
  problem.layout = Layout::nhwc;  // with one position, the layouts agree
  return problem;
}

Problem with_columns_as_channels(Problem problem) {
  if (!may_gain_channels(problem) || problem.layout != Layout::nhwc || !is_cut_into_patches(problem.w)) return problem;
  problem.c *= problem.w.taps;
  problem.w = {.size = problem.w.output()};
  return problem;
}

/// With channels last, the patches along the slowest axis are images of their own.
Problem with_patches_as_images(Problem problem) {
  if (problem.layout != Layout::nhwc || problem.epilogue.statistics == Per::image) return problem;
  Axis& slowest = problem.is_3d() ? problem.d : problem.h;
  if (!is_cut_into_patches(slowest) || (slowest.taps == 1 && !problem.is_3d())) return problem;
  problem.n *= slowest.output();
  // A data gradient keeps the stride, which gives each tap a phase.
  slowest = {.size = slowest.taps, .taps = slowest.taps, .stride = problem.pass == Pass::dgrad ? slowest.taps : 1};
  return problem;
}

/// A filter that reaches only along the depth sees each plane as one row.
Problem with_planes_as_rows(Problem problem) {
  if (!problem.is_3d() || !is_untouched(problem.h) || !is_untouched(problem.w)) return problem;
  problem.w = {.size = problem.h.size * problem.w.size};
  problem.h = std::exchange(problem.d, {});
  return problem;
}

struct Reshaping {
  Problem problem;
  /// Which of the above apply. That depends on the size, and a configuration must mean the same kernel at every size.
  std::string names;

  explicit Reshaping(const Problem& given) : problem(given) {
    if (given.prologue != Prologue{}) return;
    for (const auto& [name, reshape] :
         {std::pair{"matrix", &as_matrix}, std::pair{"channels", &with_columns_as_channels},
          std::pair{"images", &with_patches_as_images}, std::pair{"rows", &with_planes_as_rows}}) {
      const Problem simpler = reshape(problem);
      if (simpler == problem || find_defect(simpler)) continue;
      problem = simpler;
      names.append(names.empty() ? "" : "+").append(name);
    }
  }
};

class ReshapedDetour : public KernelDetour {
 public:
  explicit ReshapedDetour(Compiler& compiler) : KernelDetour("reshaped", compiler) {}

  std::unique_ptr<Plan> plan(const Trip& trip, const PlanMaker& make_plan) override { return make_plan(trip.inner); }

 protected:
  bool applies_to(const Problem& problem) const override { return !Reshaping(problem).names.empty(); }

  Route route_for(const Problem& problem) const override {
    const Reshaping simpler(problem);
    // A gradient that gains channels writes longer runs, which may beat even a family's own way.
    const bool may_gain = problem.pass != Pass::fwd && simpler.problem.c > problem.c;
    return {.word = "reshaped=" + simpler.names, .is_last_resort = !may_gain, .is_long_shot = may_gain};
  }

  Problem rewritten(Problem problem, std::string_view /*word*/) const override { return Reshaping(problem).problem; }
  std::vector<std::string> sources(const Trip& /*trip*/) const override { return {}; }
};

}  // namespace

std::unique_ptr<Detour> make_reshaped_detour(Compiler& compiler) { return std::make_unique<ReshapedDetour>(compiler); }

}  // namespace convtune
