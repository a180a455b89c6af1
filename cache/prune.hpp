// Removing stale entries, and those of other GPUs or problems.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cache/models.hpp"

namespace convtune {

enum class StaleRule { keep, remove_on_cpu, remove };

struct PruneRules {
  std::optional<std::set<GpuModel>> models;   ///< to keep; with no value, all
  std::optional<std::set<Problem>> problems;  ///< likewise
  StaleRule stale = StaleRule::keep;
  std::vector<ProviderInfo> installed;
};

/// What becomes of stale entries when the user has not said. They stay if the rules select by something else.
StaleRule default_stale_rule(const PruneRules& rules, bool machine_has_gpu);

struct PruneStep {
  CacheKey key;
  std::string old_line;
  std::string new_line;  ///< empty if the entry goes
  std::string reason;
};

struct PrunePlan {
  std::vector<PruneStep> steps;
  std::size_t entries = 0;
  std::size_t removed = 0;
  std::size_t stale_but_kept = 0;

  bool empties() const { return removed > 0 && removed == entries; }
};

/// An entry loses its stale providers, and goes if nothing valid is left. Changes nothing.
PrunePlan plan_pruning(const CacheContents& contents, const PruneRules& rules);

/// The old lines are on the disk, in the cache at `aside`, before they leave `contents`.
void carry_out(const PrunePlan& plan, const PruneRules& rules, CacheContents& contents,
               const std::filesystem::path& aside);

}  // namespace convtune
