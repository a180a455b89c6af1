#include "report/compare/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/problem_text.hpp"
#include "report/figures.hpp"
#include "report/labels.hpp"

namespace convtune {
namespace {

using TimeText = std::string (*)(double);

std::string run_description(std::string_view name, const std::vector<DeviceResults>& devices) {
  std::vector<std::string> parts;
  for (const DeviceResults& device : devices) {
    const std::string versions = versions_text(device.layers);
    parts.push_back(versions.empty() ? device.title : fmt::format("{} ({})", device.title, versions));
  }
  return fmt::format("{} on {}", name, fmt::join(parts, "; "));
}

std::string signed_change(double ratio) { return (ratio > 1 ? "+" : "") + format_share(ratio - 1); }

std::string comparison_headline(const RunComparison& comparison, TimeText time_text) {
  const Timing& before = comparison.old_total;
  const Timing& after = comparison.new_total;
  const std::size_t broken = comparison.count(Change::broken);
  const std::string warning = broken == 0 ? ""
                                          : fmt::format("{} no longer {} a valid time. ", count_of(broken, "problem"),
                                                        broken == 1 ? "has" : "have");
  if (before.time_us == 0) return warning + "No problem has a valid time in both runs.";
  const Change change = judge_change(before, after);
  const std::string_view outcome = change == Change::same      ? "the same"
                                   : change == Change::unclear ? "not clearly faster or slower"
                                                               : name_of(change);
  return fmt::format("{}{} the new run is {}: {} against {} ({}).", warning, broken == 0 ? "In total," : "On the rest,",
                     outcome, time_text(after.time_us), time_text(before.time_us),
                     signed_change(after.time_us / before.time_us));
}

std::string comparison_tally(const RunComparison& comparison) {
  std::vector<std::string> parts;
  for (const char* name : enum_names(Change{})) {
    if (const std::size_t count = comparison.count(*find_enum<Change>(name)); count > 0)
      parts.push_back(fmt::format("{} {}", count, name));
  }
  return fmt::format("{} on {}: {}.", title_of(comparison.role), count_of(comparison.problems.size(), "problem"),
                     fmt::join(parts, ", "));
}

std::string choice_change(const ComparedProblem& problem) {
  const std::string before = problem.before ? problem.before->provider : "none";
  const std::string after = problem.after ? problem.after->provider : "none";
  if (before != after || !problem.has_both()) return fmt::format("{} to {}", before, after);
  return problem.before->config == problem.after->config ? after : after + ", new config";
}

ComparedRow word_compared_row(const ComparedProblem& problem, const std::vector<DeviceResults>& devices,
                              TimeText time_text) {
  const Layer& layer = problem.result->layer;
  ComparedRow row{.problem = &problem,
                  .layer = label_of(layer),
                  .shape = is_named(layer) ? to_text(layer.problem) : "",
                  .count = std::to_string(problem.count),
                  .before = problem.before ? time_text(problem.before->time_us()) : "none",
                  .after = problem.after ? time_text(problem.after->time_us()) : "none",
                  .choice = choice_change(problem)};
  for (const DeviceResults& device : devices) {
    if (devices.size() > 1 && is_same_device(*device.layers.front(), *problem.result)) row.device = device.title;
  }
  if (problem.has_both()) {
    row.change = signed_change(problem.ratio());
    const double lost_us = problem.lost_us();
    row.lost = (lost_us > 0 ? "+" : lost_us < 0 ? "-" : "") + time_text(std::abs(lost_us));
  }
  return row;
}

std::vector<NamedList> uncompared_lists(const RunComparison& comparison) {
  constexpr std::size_t most_named = 5;
  LayerLabels labels;
  for (const auto* devices : {&comparison.old_devices, &comparison.new_devices}) {
    for (const DeviceResults& device : *devices) {
      for (const LayerResult* result : device.layers) labels.add(result->layer);
    }
  }
  std::vector<NamedList> lists;
  for (const auto& [layers, what] :
       {std::pair(&comparison.only_old, "only in the old run"), std::pair(&comparison.only_new, "only in the new run"),
        std::pair(&comparison.never_valid, "with a valid time in neither")}) {
    if (layers->empty()) continue;
    NamedList& list = lists.emplace_back();
    list.lead = fmt::format("Not compared, {} {}{}: ", count_of(layers->size(), "problem"), what,
                            layers->size() > most_named ? ", such as" : "");
    for (std::size_t i = 0; i < std::min(layers->size(), most_named); ++i)
      list.names.push_back(labels.of((*layers)[i]->layer));
  }
  return lists;
}

std::string comparison_method(const RunComparison& comparison) {
  std::string text = fmt::format(
      "Faster or slower means by over {:g}%, with intervals that do not touch. Intervals cover the noise within a run, "
      "not drift between runs. Time lost and the total are weighted by the new run's counts.",
      100 * kSameWithin);
  const auto bare = std::ranges::count_if(comparison.problems, [](const ComparedProblem& problem) {
    const auto lacks_one = [](const Measurement* m) {
      return m->timing->samples < 2 && m->timing->low_us == m->timing->high_us;
    };
    return problem.has_both() && (lacks_one(problem.before) || lacks_one(problem.after));
  });
  if (bare > 0)
    text += fmt::format(" An interval is missing on {}, where the median stands for it.", count_of(bare, "problem"));
  return text;
}

}  // namespace

ComparisonWording word_comparison(const RunComparison& comparison, std::string_view old_name, std::string_view new_name,
                                  TimeText time_text) {
  ComparisonWording wording{.old_run = run_description(old_name, comparison.old_devices),
                            .new_run = run_description(new_name, comparison.new_devices),
                            .headline = comparison_headline(comparison, time_text),
                            .tally = comparison_tally(comparison),
                            .uncompared = uncompared_lists(comparison),
                            .method = comparison_method(comparison)};
  for (const ComparedProblem& problem : comparison.problems)
    wording.rows.push_back(word_compared_row(problem, comparison.new_devices, time_text));
  return wording;
}

}  // namespace convtune
