// What has gone stale in an entry, and what the entry still answers. All of it is pure.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/entry.hpp"

namespace convtune {

/// Why each stale provider is so: `cudnn-graph is stale (cudnn 9.14.0, now 9.19.0)`. Empty if all are fresh.
std::vector<std::string> describe_stale(const CacheEntry& entry, std::span<const ProviderInfo> installed);

/// The entry without the searches and candidates of providers that are not in `installed` at the same versions.
CacheEntry without_stale(CacheEntry entry, std::span<const ProviderInfo> installed);

/// `partly_stale` has a fresh choice, which a provider that has changed since might now beat.
enum class AnswerStatus { ok, partly_stale, stale, over_limit, none_valid, missing };
constexpr auto enum_names(AnswerStatus /*tag*/) {
  return std::array{"ok", "partly_stale", "stale", "over_limit", "none_valid", "missing"};
}

struct Answer {
  AnswerStatus status = AnswerStatus::missing;
  std::string reason;                       ///< empty if `ok`
  std::optional<Measurement> choice;        ///< always fresh
  std::optional<Measurement> stale_choice;  ///< what would be chosen if it were not stale
};

/// `entry` is null if the cache has none.
Answer answer_from(const CacheEntry* entry, std::span<const ProviderInfo> installed, const Limits& limits,
                   Objective objective);

/// The same, from the `wanted` providers alone, or from all if it is empty.
Answer answer_among(const CacheEntry* entry, std::span<const ProviderInfo> wanted,
                    std::span<const ProviderInfo> installed, const Limits& limits, Objective objective);

}  // namespace convtune
