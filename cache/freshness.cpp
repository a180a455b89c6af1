#include "cache/freshness.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace convtune {
namespace {

std::string describe_changes(const ProviderInfo& tuned, const ProviderInfo& now) {
  const auto version_in = [](const Versions& versions, const std::string& component) {
    return versions.contains(component) ? versions.at(component) : "none";
  };
  Versions components = tuned.versions;
  components.insert(now.versions.begin(), now.versions.end());
  std::vector<std::string> changes;
  for (const auto& [component, unused] : components) {
    const std::string before = version_in(tuned.versions, component);
    const std::string after = version_in(now.versions, component);
    if (component.starts_with(kDetourComponent) && !tuned.versions.contains(component)) continue;
    if (before != after) changes.push_back(fmt::format("{} {}, now {}", component, before, after));
  }
  return changes.empty() ? "another provider of that name" : fmt::format("{}", fmt::join(changes, "; "));
}

}  // namespace

std::vector<std::string> describe_stale(const CacheEntry& entry, std::span<const ProviderInfo> installed) {
  std::vector<std::string> lines;
  for (const ProviderSearch& search : entry.searched) {
    const ProviderInfo& tuned = search.provider;
    const auto now = std::ranges::find(installed, tuned.name, &ProviderInfo::name);
    if (now != installed.end() && is_current(tuned, *now)) continue;
    const std::string line =
        fmt::format("{} is stale ({})", tuned.name,
                    now == installed.end() ? "this program has no such provider" : describe_changes(tuned, *now));
    if (std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  return lines;
}

CacheEntry without_stale(CacheEntry entry, std::span<const ProviderInfo> installed) {
  std::erase_if(entry.candidates, [&](const Measurement& m) { return !is_fresh(entry, m, installed); });
  const auto dropped = std::erase_if(
      entry.searched, [&](const ProviderSearch& search) { return !is_installed(search.provider, installed); });
  if (dropped > 0) award_roles(entry, {});
  return entry;
}

Answer answer_from(const CacheEntry* entry, std::span<const ProviderInfo> installed, const Limits& limits,
                   Objective objective) {
  if (entry == nullptr) return {AnswerStatus::missing, "the cache has no entry"};
  std::vector<ProviderInfo> as_tuned;
  for (const ProviderSearch& search : entry->searched) as_tuned.push_back(search.provider);
  const Measurement* choice = lookup(*entry, installed, limits, objective);
  const Measurement* stored = lookup(*entry, as_tuned, limits, objective);

  Answer answer{.reason = fmt::format("{}", fmt::join(describe_stale(*entry, installed), "; "))};
  if (choice != nullptr) answer.choice = *choice;
  if (stored != nullptr && !is_fresh(*entry, *stored, installed)) answer.stale_choice = *stored;
  if (choice != nullptr) {
    answer.status = answer.reason.empty() ? AnswerStatus::ok : AnswerStatus::partly_stale;
  } else if (stored != nullptr) {
    answer.status = AnswerStatus::stale;
  } else if (lookup(*entry, as_tuned) != nullptr) {
    return {AnswerStatus::over_limit, "no stored candidate is within the limits"};
  } else if (std::ranges::any_of(entry->searched, [](const ProviderSearch& s) { return s.limits != Limits{}; })) {
    return {AnswerStatus::none_valid, "no candidate was valid within the limits of the entry's search"};
  } else {
    return {AnswerStatus::none_valid, "no stored candidate is valid"};
  }
  return answer;
}

Answer answer_among(const CacheEntry* entry, std::span<const ProviderInfo> wanted,
                    std::span<const ProviderInfo> installed, const Limits& limits, Objective objective) {
  if (entry == nullptr || wanted.empty()) return answer_from(entry, installed, limits, objective);
  const CacheEntry part = with_providers(*entry, wanted);
  if (part.searched.empty()) return {AnswerStatus::missing, "the entry's search had none of these providers"};
  return answer_from(&part, installed, limits, objective);
}

}  // namespace convtune
