#include "cache/prune.hpp"

#include <fmt/format.h>

#include "cache/format.hpp"
#include "cache/freshness.hpp"
#include "cache/merge.hpp"

namespace convtune {
namespace {

void plan_entry(PrunePlan& plan, const PruneRules& rules, const CacheEntry& entry, std::string_view line) {
  const GpuModel model = model_of(entry.environment);
  const std::vector<std::string> stale = describe_stale(entry, rules.installed);
  PruneStep step{entry.key(), std::string(line)};
  if (rules.models && !rules.models->contains(model)) {
    step.reason = "another GPU";
  } else if (rules.problems && !rules.problems->contains(entry.problem)) {
    step.reason = "not in --keep";
  } else if (stale.empty() || rules.stale == StaleRule::keep) {
    return;
  } else if (rules.stale == StaleRule::remove_on_cpu && !model.is_cpu()) {
    ++plan.stale_but_kept;
    return;
  } else {
    step.reason = stale.front() + (stale.size() > 1 ? fmt::format(", and {} more", stale.size() - 1) : "");
    const CacheEntry rest = without_stale(entry, rules.installed);
    if (lookup(rest, rules.installed) != nullptr) step.new_line = entry_line(rest);
  }
  if (step.new_line.empty()) ++plan.removed;
  plan.steps.push_back(std::move(step));
}

}  // namespace

StaleRule default_stale_rule(const PruneRules& rules, bool machine_has_gpu) {
  if (rules.problems || rules.models) return StaleRule::keep;
  // The libraries of a laptop or a login node need not be those that the cache is used with.
  return machine_has_gpu ? StaleRule::remove : StaleRule::remove_on_cpu;
}

PrunePlan plan_pruning(const CacheContents& contents, const PruneRules& rules) {
  PrunePlan plan;
  contents.for_each([&](const CacheEntry& entry, std::string_view line) {
    ++plan.entries;
    plan_entry(plan, rules, entry, line);
  });
  return plan;
}

void carry_out(const PrunePlan& plan, const PruneRules& rules, CacheContents& contents,
               const std::filesystem::path& aside) {
  if (plan.steps.empty()) return;
  Cache::open(aside).rewrite([&](CacheContents& kept_aside) {
    for (const PruneStep& step : plan.steps)
      join_into(kept_aside, parse_entry(step.old_line), step.old_line, rules.installed);
  });
  for (const PruneStep& step : plan.steps) {
    contents.erase(step.key);
    contents.read(step.new_line);
  }
}

}  // namespace convtune
