// Which recorded candidates to try for a problem, and in what order. All of it is pure.
#pragma once

#include "cache/entry.hpp"

namespace convtune {

/// What a caller asks of a plan.
struct PlanRequest {
  Limits limits;
  Objective objective = Objective::device;
  L2Mode l2 = L2Mode::cold;  ///< preferred; the other serves where there is nothing else
  bool may_compile = true;
  bool tuned_only = false;
  bool may_guess = true;  ///< by a heuristic, where no other problem has a choice that is expected to win
};

/// One GPU model's entries for a layer, at any batch and size, and in either L2 mode.
using LayerEntries = std::vector<CacheEntry>;

/// It points into the entries.
struct RecordedChoice {
  const CacheEntry* entry;
  const Measurement* candidate;
};

enum class Where { on_their_problems, at_any_size };

/// Whether any of the entries has found the configuration wrong, at whatever versions.
bool was_found_wrong(const LayerEntries& entries, std::string_view provider, std::string_view config, Where where);

/// The entries of that very problem, the preferred L2 mode first.
std::vector<const CacheEntry*> entries_at(const LayerEntries& entries, const Problem& problem, L2Mode preferred);

/// The fresh, verified candidates of that very problem within the limits, best first.
std::vector<RecordedChoice> tuned_choices(const LayerEntries& entries, const Problem& problem,
                                          std::span<const ProviderInfo> installed, const PlanRequest& request);

/// The entries of other batches and sizes whose times say something about this one, nearest by the ratio of pixels
/// first.
std::vector<const CacheEntry*> entries_near(const LayerEntries& entries, const Problem& problem, L2Mode preferred);

/// The candidates of those entries that can be expected to beat cuDNN's heuristic on `problem`, best first. From
/// another size, they are those that were verified at a second. Their workspace depends on the problem, so its limit is
/// left to the caller.
std::vector<RecordedChoice> nearest_choices(const LayerEntries& entries, const Problem& problem,
                                            std::span<const ProviderInfo> installed, const PlanRequest& request);

/// A choice's time on the problem in question over its recorded time, if that can be estimated.
using Scaling = std::function<std::optional<double>(const RecordedChoice&)>;

/// Sorts the choices that have an estimate by it, among the places that they hold, the preferred L2 mode first. The
/// tile that filled the GPU exactly on the nearest problem may leave half of it idle at this one.
void sort_by_estimate(std::vector<RecordedChoice>& choices, const Scaling& scaling, const PlanRequest& request);

/// Whether the choice has an estimate, by which it loses on `problem` to the suggestion's fresh times. One from
/// another size never does.
bool is_expected_to_lose(const RecordedChoice& choice, const LayerEntries& entries, const Problem& problem,
                         std::span<const ProviderInfo> installed, const Scaling& scaling, const PlanRequest& request);

}  // namespace convtune
