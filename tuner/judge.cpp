#include "tuner/judge.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "bench/testbed.hpp"

namespace convtune {
namespace {

constexpr double kOutclassedFactor = 2;

Measurement timed_by(Objective objective, Measurement candidate) {
  if (candidate.timing) candidate.timing->time_us = candidate.cost_us(objective);
  return candidate;
}

}  // namespace

std::vector<Objective> Judge::objectives() const {
  if (criteria_.objective == Objective::device) return {Objective::device};
  return {Objective::device, criteria_.objective};
}

std::vector<std::size_t> Judge::entrants(Measurements all, LimitSet tolerated) const {
  std::vector<std::size_t> indices;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].status == Status::ok && (breaches_of(all[i]) & ~tolerated).none()) indices.push_back(i);
  }
  return indices;
}

std::vector<Measurement> Judge::rivals(Measurements all, LimitSet tolerated, Objective objective) const {
  std::vector<Measurement> copies;
  for (const std::size_t i : entrants(all, tolerated)) copies.push_back(timed_by(objective, all[i]));
  return copies;
}

double Judge::give_up_us(Measurements all, const Measurement& candidate) const {
  // No rival's eager time is shorter than its device time, so this is the more patient of the two.
  return convtune::give_up_us(rivals(all, breaches_of(candidate), criteria_.objective), candidate);
}

bool Judge::deserves_verifying(Measurements all, const Measurement& candidate) const {
  return std::ranges::any_of(objectives(), [&](Objective objective) {
    return convtune::deserves_verifying(rivals(all, breaches_of(candidate), objective), timed_by(objective, candidate));
  });
}

double Judge::slowness(Measurements all, const Measurement& candidate) const {
  double least = std::numeric_limits<double>::infinity();
  for (const Objective objective : objectives()) {
    const double best_us = best_time_us(rivals(all, breaches_of(candidate), objective), candidate.provider);
    least = std::min(least, candidate.cost_us(objective) / best_us);
  }
  return least;
}

bool Judge::is_costly_loser(Measurements all, const Measurement& candidate) const {
  return convtune::is_costly_loser(candidate.time_us(),
                                   best_time_us(rivals(all, breaches_of(candidate), criteria_.objective)));
}

bool Judge::is_past_hope(Measurements all, std::string_view provider) const {
  return convtune::is_past_hope(all, provider, best_time_us(rivals(all, {}, criteria_.objective)));
}

bool Judge::is_outclassed(Measurements all, std::string_view family, std::span<const ProviderInfo> providers) const {
  if (is_vendor(providers, family)) return false;
  std::vector<Measurement> ours = rivals(all, {}, criteria_.objective);
  std::erase_if(ours, [&](const Measurement& other) { return is_vendor(providers, other.provider); });
  const double own_us = best_time_us(ours, family);
  return std::isfinite(own_us) && own_us > kOutclassedFactor * best_time_us(ours);
}

int Judge::final_launches(Measurements all, int operand_sets) const {
  const double allowed_us = best_time_us(rivals(all, {}, Objective::device));
  return launches_for(std::isfinite(allowed_us) ? allowed_us : best_time_us(all), kFinalSampleUs, operand_sets);
}

std::vector<std::size_t> Judge::choose_finalists(Measurements all, Effort effort) const {
  std::set<std::uint64_t> contests;
  for (const std::size_t i : entrants(all, ~LimitSet())) contests.insert(breaches_of(all[i]).to_ullong());
  std::set<std::size_t> chosen;
  for (const LimitSet tolerated : contests) {
    const auto indices = entrants(all, tolerated);
    for (const Objective objective : objectives()) {
      for (const std::size_t i : convtune::choose_finalists(rivals(all, tolerated, objective), effort))
        chosen.insert(indices[i]);
    }
  }
  std::vector<std::size_t> finalists(chosen.begin(), chosen.end());
  std::ranges::stable_sort(finalists, {}, [&](std::size_t i) { return all[i].time_us(); });
  return finalists;
}

int Judge::turns_for(Measurements all, const Measurement& finalist, int launches, Effort effort) const {
  int most = 0;
  for (const Objective objective : objectives()) {
    const double best_us = best_time_us(rivals(all, breaches_of(finalist), objective));
    most = std::max(most, convtune::turns_for(finalist.cost_us(objective), best_us, launches, effort));
  }
  return most;
}

void Judge::award_roles(std::vector<Measurement>& all, std::span<const ProviderInfo> providers) const {
  const auto is_allowed = [&](const Measurement& candidate) { return allows(criteria_.limits, candidate); };
  award(all, Role::winner, is_allowed, criteria_.objective);
  const auto is_theirs = [&](const Measurement& candidate) { return is_yardstick(providers, candidate.provider); };
  // Where the time ran out before a vendor's turn, their best is not known.
  const bool is_known = std::ranges::none_of(all, [&](const Measurement& candidate) {
    return is_theirs(candidate) && candidate.reason == kOutOfTime && std::isinf(best_time_us(all, candidate.provider));
  });
  const auto may_be_their_best = [&](const Measurement& candidate) {
    return is_known && is_allowed(candidate) && is_theirs(candidate);
  };
  award(all, Role::cudnn_best, may_be_their_best, criteria_.objective);
}

}  // namespace convtune
