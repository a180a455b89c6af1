#include "runtime/choice.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace convtune {
namespace {

// Beyond this ratio of batches, another tile or split is likely to be better.
constexpr double kFarthestDoublings = 2;
// A kernel this slow has filled the GPU many times over, and a larger batch only repeats its work.
constexpr double kSaturatedUs = 100;
// The lead over the heuristic that each doubling or halving of the batch may use up.
constexpr double kLeadPerDoubling = 0.02;
// The heuristic's time rises in steps too, so it is often above the line between two batches.
constexpr double kRivalOverLine = 1.05;

double doublings_between(const CacheEntry& entry, std::int64_t batch) {
  return std::abs(std::log2(static_cast<double>(batch) / static_cast<double>(entry.problem.n)));
}

bool is_saturated(const CacheEntry& entry) {
  return std::ranges::none_of(entry.candidates, [](const Measurement& candidate) {
    return candidate.is_ok_finalist() && candidate.time_us() < kSaturatedUs;
  });
}

/// In the order that `lookup` would give them, if each were taken away in turn.
std::vector<const Measurement*> usable_in_order(const CacheEntry& entry, std::span<const ProviderInfo> installed,
                                                const PlanRequest& request, const LayerEntries& witnesses) {
  std::vector<const Measurement*> order;
  const auto is_left = [&](const Measurement& candidate) {
    return std::ranges::count(order, &candidate) == 0 && is_fresh(entry, candidate, installed) &&
           allows(request.limits, candidate) && !was_found_wrong(witnesses, candidate.provider, candidate.config);
  };
  while (const Measurement* next = fastest_finalist(entry.candidates, Role::winner, is_left, request.objective))
    order.push_back(next);
  return order;
}

/// The suggestion that the caller would get instead. One that failed, or that the caller cannot take, is no rival.
const Measurement* rival_in(const CacheEntry& entry, const PlanRequest& request) {
  const bool is_legacy = request.may_guess && !request.may_compile;
  const Measurement* rival = find_role(entry.candidates, is_legacy ? Role::get_v7 : Role::heuristic);
  return rival != nullptr && rival->status == Status::ok && allows(request.limits, *rival) ? rival : nullptr;
}

/// On the line between the tuned batches on either side. Beyond them all, an estimate on the high side.
std::optional<double> expected_rival_us(const LayerEntries& entries, std::int64_t batch, L2Mode l2,
                                        std::span<const ProviderInfo> installed, const PlanRequest& request) {
  std::map<double, double> costs_us;
  for (const CacheEntry& entry : entries) {
    const Measurement* rival = rival_in(entry, request);
    if (rival != nullptr && entry.l2 == l2 && is_fresh(entry, *rival, installed))
      costs_us[static_cast<double>(entry.problem.n)] = rival->cost_us(request.objective);
  }
  if (costs_us.empty()) return std::nullopt;
  const auto wanted = static_cast<double>(batch);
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

bool was_found_wrong(const LayerEntries& entries, std::string_view provider, std::string_view config) {
  return std::ranges::any_of(entries, [&](const CacheEntry& entry) {
    return std::ranges::any_of(entry.candidates, [&](const Measurement& candidate) {
      return candidate.status == Status::wrong && candidate.provider == provider && candidate.config == config;
    });
  });
}

std::vector<const CacheEntry*> entries_at(const LayerEntries& entries, std::int64_t batch, L2Mode preferred) {
  std::vector<const CacheEntry*> found;
  for (const CacheEntry& entry : entries) {
    if (entry.problem.n == batch) found.insert(entry.l2 == preferred ? found.begin() : found.end(), &entry);
  }
  return found;
}

std::vector<RecordedChoice> tuned_choices(const LayerEntries& entries, std::int64_t batch,
                                          std::span<const ProviderInfo> installed, const PlanRequest& request) {
  const auto own = entries_at(entries, batch, request.l2);
  // Being wrong at another batch does not undo having been verified at this one.
  LayerEntries witnesses;
  for (const CacheEntry* entry : own) witnesses.push_back(*entry);
  std::vector<RecordedChoice> choices;
  for (const CacheEntry* entry : own) {
    for (const auto* candidate : usable_in_order(*entry, installed, request, witnesses))
      choices.push_back({entry, candidate});
  }
  return choices;
}

std::vector<const CacheEntry*> entries_near(const LayerEntries& entries, std::int64_t batch, L2Mode preferred) {
  std::vector<const CacheEntry*> near;
  for (const CacheEntry& entry : entries) {
    const bool scales_up = entry.problem.n < batch && is_saturated(entry);
    if (entry.problem.n != batch && (scales_up || doublings_between(entry, batch) <= kFarthestDoublings))
      near.push_back(&entry);
  }
  std::ranges::sort(near, {}, [&](const CacheEntry* entry) {
    return std::tuple(doublings_between(*entry, batch), -entry->problem.n, entry->l2 != preferred);
  });
  return near;
}

std::vector<RecordedChoice> nearest_choices(const LayerEntries& entries, std::int64_t batch,
                                            std::span<const ProviderInfo> installed, const PlanRequest& request) {
  PlanRequest any_workspace = request;
  any_workspace.limits.max_workspace_bytes.reset();
  std::vector<RecordedChoice> choices;
  for (const CacheEntry* entry : entries_near(entries, batch, request.l2)) {
    const Measurement* rival = rival_in(*entry, request);
    const double lead = 1 + kLeadPerDoubling * std::min(doublings_between(*entry, batch), kFarthestDoublings);
    const auto usable = usable_in_order(*entry, installed, any_workspace, entries);
    const std::size_t before = choices.size();
    for (const auto* candidate : usable) {
      if (rival == nullptr || candidate->cost_us(request.objective) * lead <= rival->cost_us(request.objective))
        choices.push_back({entry, candidate});
    }
    // The nearest evidence is the best: where it favours the heuristic, none from farther off overrules it.
    if (!usable.empty() && choices.size() == before) break;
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

bool is_expected_to_lose(const RecordedChoice& choice, const LayerEntries& entries, std::int64_t batch,
                         std::span<const ProviderInfo> installed, const Scaling& scaling, const PlanRequest& request) {
  const auto own_us = estimate_us(choice, scaling, request.objective);
  const auto rival_us = expected_rival_us(entries, batch, choice.entry->l2, installed, request);
  return own_us && rival_us && *own_us > *rival_us * kRivalOverLine;
}

}  // namespace convtune
