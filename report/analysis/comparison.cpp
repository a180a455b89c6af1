#include "report/analysis/comparison.hpp"

#include <algorithm>

#include "report/figures.hpp"

namespace convtune {
namespace {

struct CountedResult {
  const LayerResult* result = nullptr;
  std::int64_t count = 0;
};

/// A problem under several names is one, with the first valid time and the sum of the counts.
std::map<Problem, CountedResult> count_by_problem(const LayerRefs& layers, Role role) {
  std::map<Problem, CountedResult> problems;
  for (const LayerResult* result : layers) {
    CountedResult& counted = problems[result->layer.problem];
    if (counted.result == nullptr || choice_of(*counted.result, role) == nullptr) counted.result = result;
    counted.count += result->layer.count;
  }
  return problems;
}

void add_compared_problem(RunComparison& comparison, const LayerResult& older, const CountedResult& newer) {
  ComparedProblem problem{newer.result, newer.count, choice_of(older, comparison.role),
                          choice_of(*newer.result, comparison.role)};
  if (problem.has_both()) {
    problem.change = judge_change(*problem.before->timing, *problem.after->timing);
    add_calls(comparison.old_total, *problem.before->timing, problem.count);
    add_calls(comparison.new_total, *problem.after->timing, problem.count);
  } else if (problem.before || problem.after) {
    problem.change = problem.before ? Change::broken : Change::fixed;
  } else {
    comparison.never_valid.push_back(newer.result);
    return;
  }
  comparison.problems.push_back(problem);
}

void compare_layers(RunComparison& comparison, const LayerRefs& old_layers, const LayerRefs& new_layers) {
  auto older = count_by_problem(old_layers, comparison.role);
  for (const auto& [problem, newer] : count_by_problem(new_layers, comparison.role)) {
    if (const auto match = older.extract(problem)) {
      add_compared_problem(comparison, *match.mapped().result, newer);
    } else {
      comparison.only_new.push_back(newer.result);
    }
  }
  for (const auto& [problem, unmatched] : older) comparison.only_old.push_back(unmatched.result);
}

}  // namespace

std::size_t RunComparison::count(Change change) const {
  return static_cast<std::size_t>(std::ranges::count(problems, change, &ComparedProblem::change));
}

RunComparison compare_runs(std::span<const LayerResult> old_run, std::span<const LayerResult> new_run, Role role) {
  RunComparison comparison{
      .role = role, .old_devices = split_by_device(old_run), .new_devices = split_by_device(new_run)};
  const bool is_one_to_one = comparison.old_devices.size() == 1 && comparison.new_devices.size() == 1;
  std::vector<DeviceResults> unmatched = comparison.old_devices;
  for (const DeviceResults& newer : comparison.new_devices) {
    const auto older = std::ranges::find_if(unmatched, [&](const DeviceResults& device) {
      return is_one_to_one || is_same_device(*device.layers.front(), *newer.layers.front());
    });
    compare_layers(comparison, older == unmatched.end() ? LayerRefs{} : older->layers, newer.layers);
    if (older != unmatched.end()) unmatched.erase(older);
  }
  for (const DeviceResults& older : unmatched) compare_layers(comparison, older.layers, {});
  std::ranges::stable_sort(comparison.problems, {}, [](const ComparedProblem& problem) {
    return problem.has_both() ? std::pair(0, -problem.lost_us()) : std::pair(problem.before ? -1 : 1, 0.0);
  });
  return comparison;
}

bool regressed_beyond(const ComparedProblem& problem, double share) {
  return problem.has_both() ? is_clearly_faster(*problem.before->timing, *problem.after->timing, share)
                            : problem.change == Change::broken;
}

}  // namespace convtune
