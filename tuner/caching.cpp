#include "tuner/caching.hpp"

#include <algorithm>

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
  return to_result(entry, layer, request_of(options), options.criteria.objective);
}

Precedent precedent_in(const CacheEntry& entry, const SearchOptions& options) {
  const Search request = request_of(options);
  const auto outlasts_request = [&](const Measurement& candidate) {
    return std::ranges::any_of(entry.searched, [&](const ProviderSearch& done) {
      return done.provider.name == candidate.provider && !covers({done.provider, request.effort, request.limits}, done);
    });
  };
  Precedent precedent;
  for (const Measurement& candidate : recall(entry, {}, options).candidates) {
    if (candidate.roles.contains(Role::winner)) precedent.incumbent = id_of(candidate);
    if (candidate.is_ok_finalist() && outlasts_request(candidate)) precedent.lasting.push_back(id_of(candidate));
  }
  return precedent;
}

bool knows_excluded(const CacheEntry& entry, const SearchOptions& options) {
  return covers(entry, {options.providers, options.effort});
}

std::optional<CacheEntry> entry_for(LayerResult result, const SearchOptions& options, const CacheEntry* older) {
  const auto has_verdict = [](const Measurement& m) { return m.verified.has_value(); };
  if (ran_out_of_time(result.candidates) || std::ranges::none_of(result.candidates, has_verdict)) return std::nullopt;
  const Search search = completed_search(result, options);

  const auto lasting = older != nullptr ? precedent_in(*older, options).lasting : std::vector<CandidateId>();
  std::vector<Measurement> renewed;
  std::erase_if(result.candidates, [&](const Measurement& candidate) {
    if (std::ranges::count(lasting, id_of(candidate)) == 0) return false;
    // What only this search's limits kept from running stays as the wider search found it.
    if (candidate.status != Status::over_limit) renewed.push_back(candidate);
    return true;
  });
  exclude_all(result.candidates, search.limits);
  CacheEntry entry = make_entry(result, search);
  // Even one that is now beaten, or has failed, must be there to displace its old measurement.
  std::ranges::copy_if(renewed, std::back_inserter(entry.candidates),
                       [&](const Measurement& candidate) { return provider_of(entry, candidate) != nullptr; });
  return entry;
}

}  // namespace convtune
