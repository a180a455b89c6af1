#include "cache/entry.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "cache/cudnn_choice.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

using Candidates = std::vector<Measurement>;

bool is_selectable(const Measurement& candidate) { return candidate.is_ok_finalist() && candidate.timing.has_value(); }

/// Less is better in each. What was never measured is as bad as can be.
std::array<double, 5> costs_of(const Measurement& candidate) {
  constexpr double unknown = std::numeric_limits<double>::infinity();
  const auto& plan = candidate.plan;
  return {candidate.time_us(), candidate.host_us.value_or(unknown),
          plan ? static_cast<double>(plan->workspace_bytes) : unknown, candidate.error.value_or(unknown),
          plan && plan->deterministic ? 0.0 : 1.0};
}

bool passes_denials(const ProviderSearch& search, const Measurement& candidate) {
  return allows({.denied = search.limits.denied}, candidate);
}

bool dominates(const Measurement& rival, const Measurement& candidate, std::span<const ProviderSearch> searched) {
  if (rival.provider != candidate.provider || !is_selectable(rival)) return false;
  // A program that calls cuDNN itself can use only a single call.
  if (takes_several_calls(rival.config) && !takes_several_calls(candidate.config)) return false;
  const auto denies_only_rival = [&](const ProviderSearch& search) {
    return !passes_denials(search, rival) && passes_denials(search, candidate);
  };
  if (std::ranges::any_of(searched, denies_only_rival)) return false;
  const auto rival_costs = costs_of(rival);
  const auto costs = costs_of(candidate);
  return rival_costs != costs && std::ranges::equal(rival_costs, costs, std::less_equal{});
}

bool is_worth_keeping(const Measurement& candidate, const CacheEntry& entry) {
  // A wrong one stays on record, so that it displaces an older search's good opinion of it.
  if (!candidate.roles.empty() || candidate.config.empty() || candidate.status == Status::wrong) return true;
  if (candidate.failed_at_another_size()) return true;
  if (!candidate.second_size.empty() && is_selectable(candidate)) return true;  // it may be the best at another size
  return is_selectable(candidate) && std::ranges::none_of(entry.candidates, [&](const Measurement& rival) {
           return dominates(rival, candidate, entry.searched);
         });
}

void keep_best(CacheEntry& entry) {
  Candidates kept;
  for (const Measurement& candidate : entry.candidates) {
    if (is_worth_keeping(candidate, entry)) kept.push_back(candidate);
  }
  sort_best_first(kept);
  entry.candidates = std::move(kept);
}

/// Whether `wanted` denies a setting of a candidate that `done` kept. The next best may have been dropped in its
/// favour.
bool denies_what_was_kept(const CacheEntry& entry, const ProviderSearch& done, const ProviderSearch& wanted) {
  if (wanted.limits.denied.contains(wanted.provider.name)) return false;
  return std::ranges::any_of(entry.candidates, [&](const Measurement& m) {
    return m.provider == wanted.provider.name && is_selectable(m) && passes_denials(done, m) &&
           !passes_denials(wanted, m);
  });
}

/// Whether `search` was done again, at least as widely, or its provider has changed version since.
bool is_superseded(const ProviderSearch& search, const CacheEntry& newer) {
  return std::ranges::any_of(newer.searched, [&](const ProviderSearch& later) {
    return later.provider.name == search.provider.name &&
           (!is_current(search.provider, later.provider) || covers(later, search));
  });
}

/// So that a change to a detour's kernels leaves fresh the entries that never ran them.
ProviderInfo without_untaken_detours(ProviderInfo provider, const Candidates& tried) {
  std::set<std::string> taken;
  for (const Measurement& candidate : tried) {
    if (candidate.provider != provider.name) continue;
    for (const std::string_view word : split(candidate.config, ' '))
      taken.insert(std::string(kDetourComponent).append(word.substr(0, word.find('='))));
  }
  std::erase_if(provider.versions, [&](const auto& part) {
    return part.first.starts_with(kDetourComponent) && !taken.contains(part.first);
  });
  return provider;
}

bool has_vendor(const CacheEntry& entry) {
  return std::ranges::any_of(entry.searched, [](const ProviderSearch& search) { return search.provider.vendor; });
}

bool is_same_candidate(const Measurement& a, const Measurement& b) {
  return a.provider == b.provider && a.config == b.config;
}

/// Adds a candidate of an older search. A newer measurement of it, and a newer holder of a role, take precedence.
void inherit_candidate(Candidates& candidates, Measurement older) {
  std::erase_if(older.roles, [&](Role role) { return find_role(candidates, role) != nullptr; });
  const auto same = std::ranges::find_if(candidates, [&](const Measurement& m) { return is_same_candidate(m, older); });
  if (same == candidates.end()) {
    candidates.push_back(std::move(older));
  } else {
    same->roles.merge(older.roles);
  }
}

/// A search that left providers out has a winner that never met their candidates. Only the entry's present choice may
/// hold the role against them, with the lead that it gives.
void leave_role_to_older_winner(CacheEntry& newer, const CacheEntry& older, const CacheEntry& lasting) {
  const auto is_unmet = [&](const Measurement& m) { return provider_of(lasting, m) && !provider_of(newer, m); };
  if (std::ranges::none_of(older.candidates, is_unmet)) return;
  const Measurement* present = find_role(older.candidates, Role::winner);
  for (Measurement& m : newer.candidates) {
    if (present == nullptr || !is_same_candidate(m, *present)) m.roles.erase(Role::winner);
  }
}

}  // namespace

CacheKey make_key(const Problem& problem, const Environment& environment, L2Mode l2) {
  return {problem, environment.gpu, environment.multiprocessors, l2};
}

const ProviderInfo* provider_of(const CacheEntry& entry, const Measurement& candidate) {
  for (const ProviderSearch& search : entry.searched) {
    if (search.provider.name == candidate.provider) return &search.provider;
  }
  return nullptr;
}

CacheEntry with_providers(CacheEntry entry, std::span<const ProviderInfo> wanted) {
  const auto is_other = [&](const std::string& name) {
    return std::ranges::count(wanted, name, &ProviderInfo::name) == 0;
  };
  std::erase_if(entry.searched, [&](const ProviderSearch& search) { return is_other(search.provider.name); });
  std::erase_if(entry.candidates, [&](const Measurement& candidate) { return is_other(candidate.provider); });
  return entry;
}

void sort_best_first(std::vector<Measurement>& candidates) {
  std::ranges::stable_sort(candidates, {},
                           [](const Measurement& m) { return std::pair(!is_selectable(m), m.time_us()); });
}

void award_roles(CacheEntry& entry, const Limits& limits, Objective objective) {
  for (const Role role : {Role::winner, Role::cudnn_best}) {
    award(
        entry.candidates, role,
        [&](const Measurement& candidate) {
          const ProviderInfo* provider = provider_of(entry, candidate);
          return allows(limits, candidate) &&
                 (role == Role::winner || (provider != nullptr && is_yardstick(*provider)));
        },
        objective);
  }
}

bool is_installed(const ProviderInfo& tuned, std::span<const ProviderInfo> installed) {
  return std::ranges::any_of(installed, [&](const ProviderInfo& now) { return is_current(tuned, now); });
}

bool is_fresh(const CacheEntry& entry, const Measurement& candidate, std::span<const ProviderInfo> current) {
  const ProviderInfo* provider = provider_of(entry, candidate);
  return provider != nullptr && is_installed(*provider, current);
}

CacheEntry make_entry(const LayerResult& result, const Search& search) {
  CacheEntry entry{result.layer.name, result.layer.problem, result.environment, result.l2, result.ceilings};
  for (const ProviderInfo& provider : search.providers) {
    entry.searched.push_back({without_untaken_detours(provider, result.candidates), search.effort, search.limits});
  }
  entry.candidates = result.candidates;
  keep_best(entry);
  std::erase_if(entry.candidates, [&](const Measurement& m) { return provider_of(entry, m) == nullptr; });
  return entry;
}

CacheEntry merge_entries(const CacheEntry& older, CacheEntry newer, Objective objective) {
  CacheEntry lasting;
  for (const ProviderSearch& search : older.searched) {
    if (!is_superseded(search, newer)) lasting.searched.push_back(search);
  }
  if (lasting.searched.empty()) return newer;
  const Limits limits = newer.searched.empty() ? Limits{} : newer.searched.front().limits;

  leave_role_to_older_winner(newer, older, lasting);

  // The environment should name the cuDNN that the entry's cuDNN candidates ran on.
  if (has_vendor(lasting) && !has_vendor(newer)) newer.environment.cudnn = older.environment.cudnn;
  if (newer.ceilings == Ceilings{}) newer.ceilings = older.ceilings;
  for (const ProviderSearch& deeper : lasting.searched) {
    std::erase_if(newer.searched, [&](const ProviderSearch& search) {
      return covers(deeper, search) && deeper.limits.denied == search.limits.denied;
    });
  }
  newer.searched.insert(newer.searched.end(), lasting.searched.begin(), lasting.searched.end());
  for (const Measurement& candidate : older.candidates) {
    if (provider_of(lasting, candidate)) inherit_candidate(newer.candidates, candidate);
  }
  award_roles(newer, limits, objective);
  // Limits that nothing meets must not cost the entry its winner.
  if (find_role(newer.candidates, Role::winner) == nullptr) award_roles(newer, {}, objective);
  keep_best(newer);
  return newer;
}

bool covers(const CacheEntry& entry, const Search& request) {
  const auto was_searched = [&](const ProviderInfo& provider) {
    const ProviderSearch wanted{provider, request.effort, request.limits};
    return std::ranges::any_of(entry.searched, [&](const ProviderSearch& done) {
      return covers(done, wanted) && !denies_what_was_kept(entry, done, wanted);
    });
  };
  return std::ranges::all_of(request.providers, was_searched) &&
         lookup(entry, request.providers, request.limits) != nullptr;
}

const Measurement* lookup(const CacheEntry& entry, std::span<const ProviderInfo> current, const Limits& limits,
                          Objective objective) {
  return fastest_finalist(
      entry.candidates, Role::winner,
      [&](const Measurement& candidate) { return is_fresh(entry, candidate, current) && allows(limits, candidate); },
      objective);
}

LayerResult to_result(const CacheEntry& entry, const Layer& layer, const Search& request, Objective objective) {
  CacheEntry hit = entry;
  std::erase_if(hit.candidates, [&](const Measurement& m) { return !is_fresh(entry, m, request.providers); });
  award_roles(hit, request.limits, objective);
  return {layer, entry.environment, entry.l2, entry.ceilings, std::move(hit.candidates), objective};
}

LayerResult to_result(const CacheEntry& entry) {
  return {{entry.name, 1, entry.problem}, entry.environment, entry.l2, entry.ceilings, entry.candidates};
}

}  // namespace convtune
