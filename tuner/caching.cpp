#include "tuner/caching.hpp"

#include <algorithm>

#include "tuner/screening.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

Search completed_search(const LayerResult& result, const SearchOptions& options) {
  std::vector<Measurement> allowed = result.candidates;
  std::erase_if(allowed, [&](const Measurement& m) { return breaches(options.criteria.limits, m).any(); });
  Search search = request_of(options);
  std::erase_if(search.providers, [&](const ProviderInfo& provider) { return was_cut_short(allowed, provider); });
  return search;
}

}  // namespace

Search request_of(const SearchOptions& options) { return {options.providers, options.effort, options.criteria.limits}; }

LayerResult recall(const CacheEntry& entry, const Layer& layer, const SearchOptions& options) {
  LayerResult result = to_result(entry, layer, request_of(options));
  result.objective = options.criteria.objective;
  if (result.objective == Objective::device) return result;
  // The entry's own winner must win a tie, and not the one by device time that has just replaced it.
  const Measurement* stored = find_role(entry.candidates, Role::winner);
  award(result.candidates, Role::winner,
        [&](const Measurement& m) { return stored != nullptr && id_of(m) == id_of(*stored); });
  Judge(options.criteria).award_roles(result.candidates, options.providers);
  return result;
}

bool knows_excluded(const CacheEntry& entry, const SearchOptions& options) {
  return covers(entry, {options.providers, options.effort});
}

std::optional<CacheEntry> entry_for(LayerResult result, const SearchOptions& options, const CacheEntry* older) {
  const auto has_verdict = [](const Measurement& m) { return m.verified.has_value(); };
  if (ran_out_of_time(result.candidates) || std::ranges::none_of(result.candidates, has_verdict)) return std::nullopt;
  const Search search = completed_search(result, options);

  std::set<CandidateId> selectable;
  if (older != nullptr) {
    for (const Measurement& candidate : to_result(*older, {}, {.providers = options.providers}).candidates) {
      if (candidate.is_ok_finalist()) selectable.insert(id_of(candidate));
    }
  }
  // This search's limits must not take from the cache what a wider one found.
  std::vector<Measurement> kept;
  for (Measurement& candidate : result.candidates) {
    const bool is_sound =
        candidate.status == Status::ok || candidate.status == Status::pruned || candidate.status == Status::over_limit;
    if (is_sound && breaches(search.limits, candidate).any()) {
      if (!selectable.contains(id_of(candidate))) {
        exclude(candidate, search.limits);
      } else if (!candidate.is_ok_finalist()) {
        continue;
      }
    }
    kept.push_back(std::move(candidate));
  }
  result.candidates = std::move(kept);
  return make_entry(result, search);
}

}  // namespace convtune
