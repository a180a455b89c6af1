#include "cache/search.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace convtune {
namespace {

template <class T>
bool is_within(const std::optional<T>& value, const std::optional<T>& bound) {
  return !bound || (value && *value <= *bound);
}

bool is_no_tighter(const Limits& done, const Limits& wanted) {
  return is_within(wanted.max_workspace_bytes, done.max_workspace_bytes) &&
         is_within(wanted.max_error, done.max_error) && (wanted.deterministic_only || !done.deterministic_only) &&
         std::ranges::includes(wanted.denied, done.denied);
}

bool is_denied(const Limits& limits, const Measurement& candidate) {
  if (limits.denied.empty()) return false;
  const auto is_named = [&](std::string_view word) { return limits.denied.contains(std::string(word)); };
  return is_named(candidate.provider) || std::ranges::any_of(split(candidate.config, ' '), is_named);
}

}  // namespace

bool allows(const Limits& limits, const Measurement& candidate) {
  const auto& plan = candidate.plan;
  if (limits.max_workspace_bytes && (!plan || plan->workspace_bytes > *limits.max_workspace_bytes)) return false;
  if (limits.deterministic_only && (!plan || !plan->deterministic)) return false;
  return is_within(candidate.error, limits.max_error) && !is_denied(limits, candidate);
}

bool covers(const ProviderSearch& done, const ProviderSearch& wanted) {
  return is_current(done.provider, wanted.provider) && done.effort >= wanted.effort &&
         is_no_tighter(done.limits, wanted.limits);
}

}  // namespace convtune
