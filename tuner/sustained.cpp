#include "tuner/sustained.hpp"

#include <algorithm>

#include "tuner/trial.hpp"

namespace convtune {
namespace {

// The device idles between two requests for some 100 us, which is too little of this for its clock to recover.
constexpr double kSustainedBurstUs = 50'000;
constexpr double kMostReplays = 10'000;

/// The mean over the load's second half. The first brings the clock down, from wherever the last candidate left it.
std::optional<double> time_under_load_us(Testbed& testbed, const Measurement& candidate, int launches,
                                         const SearchOptions& options) {
  const double half_us = options.sustained_s.value() * 1e6 / 2;
  const double burst_us = std::min(kSustainedBurstUs, half_us);
  const auto replays = static_cast<int>(std::clamp(burst_us / (candidate.time_us() * launches), 1.0, kMostReplays));
  double mean_us = 0;
  for (int half = 0; half < 2; ++half) {
    double calls = 0;
    for (double loaded_us = 0; loaded_us < half_us; mean_us = loaded_us / calls) {
      if (options.is_out_of_time && options.is_out_of_time()) return std::nullopt;
      loaded_us += testbed.burst_us(id_of(candidate), launches, replays) * launches * replays;
      calls += launches * replays;
    }
  }
  return mean_us;
}

}  // namespace

bool sustain_leaders(Testbed& testbed, std::vector<Measurement>& candidates, int launches,
                     const SearchOptions& options) {
  const auto is_ours = [&](const Measurement& candidate) {
    const auto provider = std::ranges::find(options.providers, candidate.provider, &ProviderInfo::name);
    return provider != options.providers.end() && !provider->vendor && allows(options.criteria.limits, candidate);
  };
  const std::set leaders{find_role(candidates, Role::winner), find_role(candidates, Role::cudnn_best),
                         fastest_finalist(candidates, Role::winner, is_ours, options.criteria.objective)};
  return std::ranges::all_of(candidates, [&](Measurement& candidate) {
    if (!leaders.contains(&candidate) || !candidate.is_ok_finalist() || candidate.sustained_us) return true;
    return attempt(candidate,
                   [&] { candidate.sustained_us = time_under_load_us(testbed, candidate, launches, options); });
  });
}

}  // namespace convtune
