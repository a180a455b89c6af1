#include "tuner/limits.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace convtune {
namespace {

/// The arguments are in the order of Limit.
LimitSet limit_set(std::array<bool, LimitSet().size()> members) {
  LimitSet set;
  for (std::size_t i = 0; i < set.size(); ++i) set[i] = members.at(i);
  return set;
}

std::string breach_in_words(Limit limit, const Measurement& candidate) {
  if (limit == Limit::max_workspace)
    return "needs a workspace of " + format_bytes(static_cast<double>(candidate.plan->workspace_bytes));
  if (limit == Limit::max_error) return fmt::format("has an error of {:.3g}", *candidate.error);
  return limit == Limit::deterministic ? "is not deterministic" : "is denied";
}

}  // namespace

LimitSet limits_in_force(const Limits& limits) {
  return limit_set({limits.max_workspace_bytes.has_value(), limits.deterministic_only, limits.max_error.has_value(),
                    !limits.denied.empty()});
}

LimitSet breaches(const Limits& limits, const Measurement& candidate) {
  return limit_set({candidate.plan && !allows({.max_workspace_bytes = limits.max_workspace_bytes}, candidate),
                    candidate.plan && !allows({.deterministic_only = limits.deterministic_only}, candidate),
                    candidate.error && !allows({.max_error = limits.max_error}, candidate),
                    !allows({.denied = limits.denied}, candidate)});
}

bool exclude(Measurement& candidate, const Limits& limits) {
  const LimitSet broken = breaches(limits, candidate);
  if (broken.none()) return false;
  candidate.status = Status::over_limit;
  candidate.reason.clear();
  for (std::size_t i = 0; i < broken.size(); ++i) {
    if (!broken[i]) continue;
    const auto limit = static_cast<Limit>(i);
    candidate.reason += fmt::format("{}{} ({})", candidate.reason.empty() ? "" : "; ",
                                    breach_in_words(limit, candidate), name_of(limit));
  }
  return true;
}

void exclude_all(std::vector<Measurement>& candidates, const Limits& limits) {
  for (Measurement& candidate : candidates) {
    if (candidate.status == Status::ok || candidate.status == Status::pruned) exclude(candidate, limits);
  }
}

const Measurement* winner_without(const LayerResult& result, const Limits& limits, LimitSet lifted) {
  const auto is_eligible = [&](const Measurement& candidate) { return (breaches(limits, candidate) & ~lifted).none(); };
  const Measurement* winner = fastest_finalist(result.candidates, Role::winner, is_eligible, result.objective);
  // The winner keeps its role against a small lead, which is a limit's cost all the same.
  const auto is_admitted = [&](const Measurement& m) { return is_eligible(m) && breaches(limits, m).any(); };
  const Measurement* rival = fastest_finalist(result.candidates, Role::winner, is_admitted, result.objective);
  return rival != nullptr && !keeps_up_with(*winner, *rival, result.objective) ? rival : winner;
}

}  // namespace convtune
