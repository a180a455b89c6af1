// The user's limits, one at a time: which of them a candidate breaks, and what the choice would be without them.
#pragma once

#include <bitset>

#include "cache/search.hpp"

namespace convtune {

enum class Limit { max_workspace, deterministic, max_error, deny };
constexpr auto enum_names(Limit /*tag*/) {
  return std::array{"--max-workspace", "--deterministic", "--max-error", "--deny"};
}

/// Indexed by Limit.
using LimitSet = std::bitset<enum_names(Limit{}).size()>;

/// Those that are set at all.
LimitSet limits_in_force(const Limits& limits);

/// Those that the candidate is known to break. Unlike `allows`, it gives what is not yet measured the benefit of the
/// doubt.
LimitSet breaches(const Limits& limits, const Measurement& candidate);

/// If the candidate breaks a limit, makes it `over_limit`, says why, and returns true. Its times stay.
bool exclude(Measurement& candidate, const Limits& limits);

/// Does that to all that are `ok` or `pruned`: a failure is the more important thing to know.
void exclude_all(std::vector<Measurement>& candidates, const Limits& limits);

/// What would win if the limits in `lifted` were not there, or null. Nothing must have been excluded yet.
const Measurement* winner_without(const LayerResult& result, const Limits& limits, LimitSet lifted);

}  // namespace convtune
