// What the cache keeps of a search, and what it answers. All of it is pure.
#pragma once

#include <compare>
#include <span>
#include <string>
#include <vector>

#include "cache/search.hpp"
#include "core/measurement.hpp"

namespace convtune {

struct CacheKey {
  Problem problem;
  std::string gpu;
  int multiprocessors = 0;
  L2Mode l2 = L2Mode::cold;

  auto operator<=>(const CacheKey&) const = default;
};

CacheKey make_key(const Problem& problem, const Environment& environment, L2Mode l2);

struct CacheEntry {
  std::string name;  ///< of the layer last tuned; no part of the key
  Problem problem;
  Environment environment;  ///< of the latest search
  L2Mode l2 = L2Mode::cold;
  Ceilings ceilings;
  /// Every candidate's provider is here, at one set of versions: those that the candidate depends on.
  std::vector<ProviderSearch> searched;
  std::vector<Measurement> candidates;

  CacheKey key() const { return make_key(problem, environment, l2); }

  bool operator==(const CacheEntry&) const = default;
};

/// The provider of `candidate`, at the versions that it was measured with, or null.
const ProviderInfo* provider_of(const CacheEntry& entry, const Measurement& candidate);

/// Whether `installed` has the provider at those versions.
bool is_installed(const ProviderInfo& tuned, std::span<const ProviderInfo> installed);

/// Whether the candidate's provider is in `current` at the versions that it was measured with.
bool is_fresh(const CacheEntry& entry, const Measurement& candidate, std::span<const ProviderInfo> current);

/// The entry with only the searches and candidates of the providers that `wanted` names, at any version.
CacheEntry with_providers(CacheEntry entry, std::span<const ProviderInfo> wanted);

/// Selectable candidates come first, by time, so that a line of the file opens with its best.
void sort_best_first(std::vector<Measurement>& candidates);

/// Gives `winner` and `cudnn_best` to the fastest within `limits`.
void award_roles(CacheEntry& entry, const Limits& limits, Objective objective = Objective::device);

/// Keeps each provider's Pareto front of verified finalists over device time, host time, workspace, error and
/// determinism; every candidate with a role, whatever its status; those found wrong; those that may be lent to other
/// sizes; and the reason of a provider that had no candidate. The front is taken within a provider, so that what it
/// offers does not hang on a rival that may go stale.
CacheEntry make_entry(const LayerResult& result, const Search& search);

/// `newer`, with what it does not supersede in `older`, which has the same key: other providers, and deeper searches at
/// the same versions. `winner` is given within the newer search's limits and by its `objective`, so that a lookup which
/// states them breaks ties as that search did. Cache::add does this for its caller.
CacheEntry merge_entries(const CacheEntry& older, CacheEntry newer, Objective objective = Objective::device);

/// Whether `tune` may skip the problem: every requested provider was searched at the same versions, at no less effort
/// and under no tighter limits, and one of them has a valid candidate. A failure, which may pass, is tried again. So
/// is a provider whose kept candidate has a setting that is newly denied.
bool covers(const CacheEntry& entry, const Search& request);

/// The fastest verified finalist within `limits` whose provider is in `current` at the same versions, or null. Ties go
/// as in fastest_finalist.
const Measurement* lookup(const CacheEntry& entry, std::span<const ProviderInfo> current, const Limits& limits = {},
                          Objective objective = Objective::device);

/// A cache hit: the requested providers' fresh candidates, with `winner` and `cudnn_best` given among them.
LayerResult to_result(const CacheEntry& entry, const Layer& layer, const Search& request,
                      Objective objective = Objective::device);

/// The entry as it is stored, with a count of 1.
LayerResult to_result(const CacheEntry& entry);

}  // namespace convtune
