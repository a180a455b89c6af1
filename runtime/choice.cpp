#include "runtime/choice.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

namespace convtune {
namespace {

// Beyond this ratio of batches, another tile or split is likely to be better.
constexpr double kFarthestDoublings = 2;
// The same for pixels, between sizes. It is wider, since the tuner picks the candidates to suit a spread of them.
constexpr double kFarthestSizeDoublings = 4;
// Sizes may change from call to call, and each new one costs cuDNN milliseconds of planning. So between sizes, a kernel
// of ours is borrowed even if it was this much slower.
constexpr double kSlownessBetweenSizes = 1.15;
// A kernel this slow has filled the GPU many times over, and a larger batch only repeats its work.
constexpr double kSaturatedUs = 100;
// The lead over the heuristic that each doubling or halving of the batch may use up.
constexpr double kLeadPerDoubling = 0.02;
// The heuristic's time rises in steps too, so it is often above the line between two batches.
constexpr double kRivalOverLine = 1.05;

double doublings_between(const CacheEntry& entry, const Problem& problem) {
  return std::abs(std::log2(static_cast<double>(problem.pixels()) / static_cast<double>(entry.problem.pixels())));
}

bool is_saturated(const CacheEntry& entry) {
  return std::ranges::none_of(entry.candidates, [](const Measurement& candidate) {
    return candidate.is_ok_finalist() && candidate.time_us() < kSaturatedUs;
  });
}

/// In the order that `lookup` would give them, if each were taken away in turn.
std::vector<const Measurement*> usable_in_order(const CacheEntry& entry, std::span<const ProviderInfo> installed,
                                                const PlanRequest& request, const LayerEntries& witnesses,
                                                Where where) {
  std::vector<const Measurement*> order;
  const auto is_left = [&](const Measurement& candidate) {
    return std::ranges::count(order, &candidate) == 0 && is_fresh(entry, candidate, installed) &&
           allows(request.limits, candidate) &&
           !was_found_wrong(witnesses, candidate.provider, candidate.config, where);
  };
  while (const Measurement* next = fastest_finalist(entry.candidates, Role::winner, is_left, request.objective))
    order.push_back(next);
  return order;
}

/// The suggestion that the caller would get instead. One that failed, or that the caller cannot take, is no rival.
const Measurement* rival_in(const CacheEntry& entry, const PlanRequest& request) {
  if (has_rarer_steps(entry.problem)) return nullptr;  // it was timed with the steps fused, and a guess runs them apart
  const Measurement* rival = find_role(entry.candidates, Role::heuristic);
  if (rival == nullptr || rival->status != Status::ok || !allows(request.limits, *rival)) return nullptr;
  // A caller that takes no guess has its own way to the suggestion.
  const bool is_refused =
      rival->has_note(kLowerPrecisionNote) || (rival->has_note(kCompiledNote) && !request.may_compile);
  return is_refused && request.may_guess ? nullptr : rival;
}

/// Those of an entry's usable candidates, which come best first, that are worth borrowing for `problem`.
std::vector<const Measurement*> promising_among(std::vector<const Measurement*> usable, const CacheEntry& entry,
                                                const Problem& problem, const PlanRequest& request) {
  const auto cost_us = [&](const Measurement* candidate) { return candidate->cost_us(request.objective); };
  const Measurement* rival = rival_in(entry, request);
  const double rival_us = rival == nullptr ? std::numeric_limits<double>::infinity() : cost_us(rival);
  if (!has_same_size(entry.problem, problem)) {
    // Ours stand or fall together: one that is slow here was kept for being fast elsewhere.
    std::vector<const Measurement*> ours = usable;
    std::erase_if(ours, [&](const Measurement* candidate) { return provider_of(entry, *candidate)->vendor; });
    if (!ours.empty() && cost_us(ours.front()) <= kSlownessBetweenSizes * std::min(rival_us, cost_us(usable.front())))
      return ours;
  }
  const double lead = 1 + kLeadPerDoubling * std::min(doublings_between(entry, problem), kFarthestDoublings);
  std::erase_if(usable, [&](const Measurement* candidate) { return cost_us(candidate) * lead > rival_us; });
  return usable;
}

/// On the line between the tuned batches on either side. Beyond them all, an estimate on the high side.
std::optional<double> expected_rival_us(const LayerEntries& entries, const Problem& problem, L2Mode l2,
                                        std::span<const ProviderInfo> installed, const PlanRequest& request) {
  std::map<double, double> costs_us;
  for (const CacheEntry& entry : entries) {
    const Measurement* rival = rival_in(entry, request);
    if (rival != nullptr && entry.l2 == l2 && has_same_size(entry.problem, problem) &&
        is_fresh(entry, *rival, installed))
      costs_us[static_cast<double>(entry.problem.n)] = rival->cost_us(request.objective);
  }
  if (costs_us.empty()) return std::nullopt;
  const auto wanted = static_cast<double>(problem.n);
  const auto above = costs_us.lower_bound(wanted);
  if (above == costs_us.begin()) return above->second;
  const auto [below, below_us] = *std::prev(above);
  if (above == costs_us.end()) return below_us * wanted / below;
  return std::lerp(below_us, above->second, (wanted - below) / (above->first - below));
}

std::optional<double> estimate_us(const RecordedChoice& choice, const Scaling& scaling, Objective objective) {
  const auto factor = scaling(choice);
  if (!factor) return std::nullopt;
  const double host_us = objective == Objective::eager ? choice.candidate->host_us.value_or(0) : 0;
  return std::max(choice.candidate->time_us() * *factor, host_us);
}

}  // namespace

bool was_found_wrong(const LayerEntries& entries, std::string_view provider, std::string_view config, Where where) {
  return std::ranges::any_of(entries, [&](const CacheEntry& entry) {
    return std::ranges::any_of(entry.candidates, [&](const Measurement& candidate) {
      const bool is_wrong =
          candidate.status == Status::wrong || (where == Where::at_any_size && candidate.failed_at_another_size());
      return is_wrong && candidate.provider == provider && candidate.config == config;
    });
  });
}

std::vector<const CacheEntry*> entries_at(const LayerEntries& entries, const Problem& problem, L2Mode preferred) {
  std::vector<const CacheEntry*> found;
  for (const CacheEntry& entry : entries) {
    if (entry.problem == problem) found.insert(entry.l2 == preferred ? found.begin() : found.end(), &entry);
  }
  return found;
}

std::vector<RecordedChoice> tuned_choices(const LayerEntries& entries, const Problem& problem,
                                          std::span<const ProviderInfo> installed, const PlanRequest& request) {
  const auto own = entries_at(entries, problem, request.l2);
  // Being wrong at another batch or size does not undo having been verified at this one.
  LayerEntries witnesses;
  for (const CacheEntry* entry : own) witnesses.push_back(*entry);
  std::vector<RecordedChoice> choices;
  for (const CacheEntry* entry : own) {
    for (const auto* candidate : usable_in_order(*entry, installed, request, witnesses, Where::on_their_problems))
      choices.push_back({entry, candidate});
  }
  return choices;
}

std::vector<const CacheEntry*> entries_near(const LayerEntries& entries, const Problem& problem, L2Mode preferred) {
  std::vector<const CacheEntry*> near;
  for (const CacheEntry& entry : entries) {
    const bool scales_up = entry.problem.pixels() < problem.pixels() && is_saturated(entry);
    const double farthest = has_same_size(entry.problem, problem) ? kFarthestDoublings : kFarthestSizeDoublings;
    if (entry.problem != problem && (scales_up || doublings_between(entry, problem) <= farthest))
      near.push_back(&entry);
  }
  std::ranges::sort(near, {}, [&](const CacheEntry* entry) {
    return std::tuple(doublings_between(*entry, problem), !has_same_size(entry->problem, problem),
                      -entry->problem.pixels(), entry->l2 != preferred);
  });
  return near;
}

std::vector<RecordedChoice> nearest_choices(const LayerEntries& entries, const Problem& problem,
                                            std::span<const ProviderInfo> installed, const PlanRequest& request) {
  PlanRequest any_workspace = request;
  any_workspace.limits.max_workspace_bytes.reset();
  std::vector<RecordedChoice> choices;
  for (const CacheEntry* entry : entries_near(entries, problem, request.l2)) {
    auto usable = usable_in_order(*entry, installed, any_workspace, entries, Where::at_any_size);
    if (!has_same_size(entry->problem, problem))
      std::erase_if(usable, [](const Measurement* candidate) { return candidate->second_size.empty(); });
    const auto promising = promising_among(usable, *entry, problem, request);
    for (const Measurement* candidate : promising) choices.push_back({entry, candidate});
    // The nearest evidence is the best: where it favours the heuristic, none from farther off overrules it.
    if (!usable.empty() && promising.empty()) break;
  }
  return choices;
}

void sort_by_estimate(std::vector<RecordedChoice>& choices, const Scaling& scaling, const PlanRequest& request) {
  std::vector<RecordedChoice*> places;
  std::multimap<std::pair<bool, double>, RecordedChoice> sorted;
  for (RecordedChoice& choice : choices) {
    const auto cost_us = estimate_us(choice, scaling, request.objective);
    if (!cost_us) continue;
    places.push_back(&choice);
    sorted.emplace(std::pair(choice.entry->l2 != request.l2, *cost_us), choice);
  }
  for (std::size_t i = 0; const auto& [rank, choice] : sorted) *places[i++] = choice;
}

bool is_expected_to_lose(const RecordedChoice& choice, const LayerEntries& entries, const Problem& problem,
                         std::span<const ProviderInfo> installed, const Scaling& scaling, const PlanRequest& request) {
  if (!has_same_size(choice.entry->problem, problem)) return false;
  const auto own_us = estimate_us(choice, scaling, request.objective);
  const auto rival_us = expected_rival_us(entries, problem, choice.entry->l2, installed, request);
  return own_us && rival_us && *own_us > *rival_us * kRivalOverLine;
}

}  // namespace convtune
