// What the search decides, as pure functions of the measurements so far.
#pragma once

#include <span>
#include <vector>

#include "core/measurement.hpp"

namespace convtune {

using Measurements = std::span<const Measurement>;

bool is_vendor(std::span<const ProviderInfo> providers, std::string_view name);
bool is_yardstick(std::span<const ProviderInfo> providers, std::string_view name);

/// Whether a run is both long enough to be worth saving, and far too slow to win. One sample of it is enough.
bool is_costly_loser(double time_us, double best_us);

/// Whether all that a provider has run so far were dropped as such losers: two candidates, or one that was far slower
/// still. A family ranks its best first, so the rest need not run.
bool is_past_hope(Measurements all, std::string_view provider, double best_us);

/// The time of one run beyond which a planned candidate is dropped at once. It is infinite for one that has a role or
/// has no rival yet, and long for the first of its provider or of its kind: a kind is what a user may insist on, such
/// as determinism or no workspace, or ask about, such as FFT.
double give_up_us(Measurements all, const Measurement& candidate);

/// Whether a screened candidate might still win, or become the best of its kind.
bool deserves_verifying(Measurements all, const Measurement& candidate);

/// The indices of those to time afresh: every role, each provider's best and its near-ties, and the best of each kind
/// unless it is very slow.
std::vector<std::size_t> choose_finalists(Measurements all, Effort effort);

/// How many turns a finalist takes, of `kSamplesPerTurn` samples each. Those that cannot win take fewer.
int turns_for(double time_us, double best_us, int launches, Effort effort);
inline constexpr int kSamplesPerTurn = 3;

/// Whether failures that may pass kept a provider from showing what it can do, so that it should be searched again.
bool was_cut_short(Measurements all, const ProviderInfo& provider);

}  // namespace convtune
