#include "cache/merge.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <tuple>

#include "cache/format.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

using Installed = std::span<const ProviderInfo>;

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr std::string_view kDisputed = "another search found it wrong";

/// One provider's part of an entry. What other searches found wrong is kept apart from `own`, which alone is ranked:
/// otherwise the order would depend on what had been joined before.
struct ProviderPart {
  CacheEntry own;  ///< only `searched` and `candidates`, sorted, and without `winner` and `cudnn_best`
  std::set<std::string> wrong_configs;

  const ProviderInfo& provider() const { return own.searched.front().provider; }

  bool operator==(const ProviderPart&) const = default;
};

using ProviderParts = std::map<std::string, ProviderPart>;

Measurement disputed_record(const std::string& provider, const std::string& config) {
  return {.provider = provider, .config = config, .status = Status::wrong, .reason = std::string(kDisputed)};
}

/// Greater is wider, and a search is never less than one that it covers.
auto search_width(const ProviderSearch& search) {
  const Limits& limits = search.limits;
  return std::tuple(limits == Limits{}, search.effort, !limits.deterministic_only,
                    limits.max_workspace_bytes.value_or(std::numeric_limits<std::int64_t>::max()),
                    limits.max_error.value_or(kUnbounded), -std::ssize(limits.denied), limits.denied);
}

/// Undoes what `with_verdicts` did.
void add_to_part(ProviderPart& part, Measurement candidate) {
  if (candidate.status == Status::wrong) part.wrong_configs.insert(candidate.config);
  if (candidate == disputed_record(candidate.provider, candidate.config)) return;
  if (candidate.status == Status::wrong && candidate.reason.starts_with(kDisputed)) {
    candidate.status = Status::ok;
    candidate.reason.erase(0, kDisputed.size());
  }
  candidate.roles.erase(Role::winner);
  candidate.roles.erase(Role::cudnn_best);
  part.own.candidates.push_back(std::move(candidate));
}

std::vector<Measurement> with_verdicts(const ProviderPart& part) {
  std::vector<Measurement> candidates = part.own.candidates;
  std::set<std::string> unrecorded = part.wrong_configs;
  for (Measurement& candidate : candidates) {
    if (candidate.status == Status::ok && part.wrong_configs.contains(candidate.config)) {
      candidate.status = Status::wrong;
      candidate.reason.insert(0, kDisputed);
    }
    if (candidate.status == Status::wrong) unrecorded.erase(candidate.config);
  }
  for (const std::string& config : unrecorded) candidates.push_back(disputed_record(part.provider().name, config));
  return candidates;
}

ProviderParts parts_of(const CacheEntry& entry) {
  ProviderParts parts;
  for (const ProviderSearch& search : entry.searched) {
    auto& searched = parts[search.provider.name].own.searched;
    if (searched.empty() || is_current(searched.front().provider, search.provider)) searched.push_back(search);
  }
  for (const Measurement& candidate : entry.candidates) add_to_part(parts.at(candidate.provider), candidate);
  for (auto& [name, part] : parts) {
    std::ranges::sort(part.own.searched, std::greater{}, search_width);
    std::ranges::sort(part.own.candidates, {},
                      [](const Measurement& m) { return std::tie(m.config, m.status, m.reason); });
  }
  return parts;
}

/// By number, so that 9.19 is newer than 9.2. The component that the provider is named after counts first.
auto version_rank(const ProviderInfo& provider, Installed installed) {
  std::vector<std::vector<std::int64_t>> numbers;
  for (const auto& [component, text] : provider.versions) {
    if (component.starts_with(kDetourComponent)) continue;  // a digest has no order
    auto& fields = *numbers.emplace(provider.name.starts_with(component) ? numbers.begin() : numbers.end());
    for (const std::string_view field : split(text, '.')) fields.push_back(to_integer(field).value_or(0));
  }
  return std::tuple(provider.vendor, is_installed(provider, installed), numbers, provider.versions);
}

auto part_rank(const ProviderPart& part, Installed installed) {
  std::vector<decltype(search_width({}))> widths;
  for (const ProviderSearch& search : part.own.searched) widths.push_back(search_width(search));
  const Measurement* best = lookup(part.own, {&part.provider(), 1});
  const double interval = best ? (best->timing->high_us - best->timing->low_us) / best->time_us() : 0;
  return std::tuple(version_rank(part.provider(), installed), best != nullptr, widths, -interval,
                    best ? -best->time_us() : 0, entry_line(part.own));
}

ProviderPart join_parts(const ProviderPart& a, const ProviderPart& b, Installed installed) {
  const bool a_is_less = part_rank(a, installed) < part_rank(b, installed);
  ProviderPart joined = a_is_less ? b : a;
  const ProviderPart& other = a_is_less ? a : b;
  if (is_current(other.provider(), joined.provider())) {
    joined.wrong_configs.insert(other.wrong_configs.begin(), other.wrong_configs.end());
  }
  return joined;
}

/// The entry's name, environment and ceilings alone.
CacheEntry description_of(const CacheEntry& entry) {
  return {entry.name, entry.problem, entry.environment, entry.l2, entry.ceilings};
}

/// The description goes with the leading provider, which is a vendor's if there is one: the environment then names the
/// cuDNN that its candidates ran on.
auto description_rank(const CacheEntry& entry, const ProviderParts& parts, Installed installed) {
  std::optional<std::tuple<bool, std::string, decltype(part_rank({}, {}))>> lead;
  const auto priority = [](const auto& named) { return std::tie(named.second.provider().vendor, named.first); };
  if (const auto found = std::ranges::max_element(parts, {}, priority); found != parts.end()) {
    lead.emplace(found->second.provider().vendor, found->first, part_rank(found->second, installed));
  }
  return std::pair(lead, entry_line(description_of(entry)));
}

/// `entry`, with these parts in place of its own, and `winner` and `cudnn_best` given to the fastest.
CacheEntry assemble_parts(CacheEntry entry, const ProviderParts& parts) {
  for (const auto& [name, part] : parts) {
    std::ranges::copy(part.own.searched, std::back_inserter(entry.searched));
    std::ranges::copy(with_verdicts(part), std::back_inserter(entry.candidates));
  }
  sort_best_first(entry.candidates);
  award_roles(entry, {});
  return entry;
}

bool lacks_a_time_of(const CacheEntry& joined, const CacheEntry& input) {
  return std::ranges::any_of(input.candidates, [&](const Measurement& offered) {
    return offered.is_ok_finalist() && std::ranges::count(joined.candidates, offered.timing, &Measurement::timing) == 0;
  });
}

}  // namespace

CacheEntry join_entries(const CacheEntry& a, const CacheEntry& b, std::span<const ProviderInfo> installed) {
  const ProviderParts a_parts = parts_of(a);
  const ProviderParts b_parts = parts_of(b);
  ProviderParts parts = a_parts;
  for (const auto& [name, part] : b_parts) {
    const auto [place, is_new] = parts.emplace(name, part);
    if (!is_new) place->second = join_parts(place->second, part, installed);
  }
  const bool b_describes = description_rank(a, a_parts, installed) < description_rank(b, b_parts, installed);
  const CacheEntry assembled = assemble_parts(description_of(b_describes ? b : a), parts);

  // A side that already holds every chosen part keeps its own winner, which a tie or a limit may have decided.
  std::vector<CacheEntry> whole;
  for (const auto& [side, its_parts] : {std::pair(&a, &a_parts), std::pair(&b, &b_parts)}) {
    CacheEntry kept = description_of(assembled);
    kept.searched = side->searched;
    kept.candidates = side->candidates;
    if (*its_parts == parts && kept != assembled) whole.push_back(std::move(kept));
  }
  return whole.empty() ? assembled : std::ranges::max(whole, {}, entry_line);
}

bool join_into(CacheContents& contents, const CacheEntry& entry, std::string_view line,
               std::span<const ProviderInfo> installed) {
  const CacheEntry* held = contents.find(entry.key());
  if (held == nullptr) {
    contents.read(std::string(line));
    return false;
  }
  const bool versions_differ = std::ranges::any_of(entry.searched, [&](const ProviderSearch& search) {
    const ProviderInfo* other = provider_of(*held, {.provider = search.provider.name});
    return other != nullptr && !is_current(*other, search.provider);
  });
  const CacheEntry outcome = join_entries(*held, entry, installed);
  if (outcome != *held) contents.read(outcome == entry ? std::string(line) : entry_line(outcome));
  return versions_differ;
}

MergeTally join_caches(CacheContents& joined, std::span<const Cache> inputs, std::span<const ProviderInfo> installed,
                       bool replace) {
  const std::vector<CacheKey> keys = joined.keys();
  std::set<CacheKey> held(keys.begin(), keys.end());
  MergeTally tally{.held = held.size()};
  for (const Cache& input : inputs) {
    input.contents().for_each([&](const CacheEntry& entry, std::string_view line) {
      const CacheKey key = entry.key();
      // Only once an input's line has been read, so that a damaged one replaces nothing.
      if (replace && held.erase(key) > 0) joined.erase(key);
      if (join_into(joined, entry, line, installed)) {
        tally.disputed.insert(key);
      } else if (held.contains(key) && lacks_a_time_of(*joined.find(key), entry)) {
        tally.overruled.insert(key);
      }
    });
  }
  return tally;
}

}  // namespace convtune
