#include "core/measurement.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace convtune {
namespace {

// An interval shows the noise within one run. Two runs differ by up to this, which must not unseat a choice.
constexpr double kLeadToUnseat = 1.03;

/// Host time has no interval of its own, and is noisy enough to tie as widely as anything may.
Timing cost_interval(const Measurement& candidate, Objective objective) {
  const double cost_us = candidate.cost_us(objective);
  if (cost_us == candidate.time_us()) return *candidate.timing;
  return {.time_us = cost_us, .low_us = cost_us / kWidestTie, .high_us = cost_us * kWidestTie};
}

/// Nothing in it is timed, so it is the same in every run.
auto place_among_ties(const Measurement& candidate, Role role) {
  const auto& plan = candidate.plan;
  return std::tuple(!candidate.roles.contains(role), !plan || !plan->deterministic,
                    plan ? plan->workspace_bytes : std::numeric_limits<std::int64_t>::max(),
                    std::string_view(candidate.provider), std::string_view(candidate.config));
}

}  // namespace

double Measurement::time_us() const { return timing ? timing->time_us : std::numeric_limits<double>::infinity(); }

double Measurement::cost_us(Objective objective) const {
  return objective == Objective::eager ? std::max(time_us(), host_us.value_or(0)) : time_us();
}

std::optional<double> limit_us(const Problem& problem, const Ceilings& ceilings) {
  if (ceilings.tflops <= 0 || ceilings.gbps <= 0) return std::nullopt;
  return std::max(problem.traffic_bytes() / (ceilings.gbps * 1e3),
                  ceilings.launch_us + problem.flops() / (ceilings.tflops * 1e6));
}

bool is_current(const ProviderInfo& tuned, const ProviderInfo& now) {
  if (tuned.name != now.name || tuned.vendor != now.vendor) return false;
  const auto is_matched_in = [](const Versions& others) {
    return [&others](const auto& part) {
      const auto other = others.find(part.first);
      return other == others.end() ? part.first.starts_with(kDetourComponent) : other->second == part.second;
    };
  };
  return std::ranges::all_of(tuned.versions, is_matched_in(now.versions)) &&
         std::ranges::all_of(now.versions, is_matched_in(tuned.versions));
}

bool is_timed_ok(const Measurement& candidate) {
  return candidate.status == Status::ok && std::isnormal(candidate.time_us()) && candidate.time_us() > 0;
}

const Measurement* find_role(const std::vector<Measurement>& candidates, Role role) {
  const auto found = std::ranges::find_if(candidates, [&](const Measurement& m) { return m.roles.contains(role); });
  return found == candidates.end() ? nullptr : &*found;
}

bool keeps_up_with(const Measurement& candidate, const Measurement& rival, Objective objective) {
  const Timing own = cost_interval(candidate, objective);
  const Timing other = cost_interval(rival, objective);
  return own.time_us <= other.time_us || (own.time_us <= kWidestTie * other.time_us && own.low_us <= other.high_us);
}

const Measurement* fastest_finalist(const std::vector<Measurement>& candidates, Role role,
                                    const CandidateFilter& is_eligible, Objective objective) {
  std::vector<const Measurement*> eligible;
  for (const Measurement& candidate : candidates) {
    if (candidate.is_ok_finalist() && candidate.timing && is_eligible(candidate)) eligible.push_back(&candidate);
  }
  if (eligible.empty()) return nullptr;
  // Of equal times the narrowest interval counts, so that a cache which drops one of them unties nothing.
  const Measurement& fastest = *std::ranges::min(eligible, {}, [&](const Measurement* candidate) {
    return std::pair(candidate->cost_us(objective), cost_interval(*candidate, objective).high_us);
  });
  const double best_us = fastest.cost_us(objective);
  std::erase_if(eligible, [&](const Measurement* candidate) {
    // cuDNN's best is a yardstick: a slower one would flatter the winner.
    if (role != Role::winner) return candidate->cost_us(objective) > best_us;
    if (candidate->roles.contains(role)) return candidate->cost_us(objective) > kLeadToUnseat * best_us;
    return !keeps_up_with(*candidate, fastest, objective);
  });
  return std::ranges::min(eligible, {},
                          [&](const Measurement* candidate) { return place_among_ties(*candidate, role); });
}

void award(std::vector<Measurement>& candidates, Role role, const CandidateFilter& is_eligible, Objective objective) {
  const Measurement* best = fastest_finalist(candidates, role, is_eligible, objective);
  for (Measurement& candidate : candidates) {
    candidate.roles.erase(role);
    if (&candidate == best) candidate.roles.insert(role);
  }
}

double best_time_us(std::span<const Measurement> all, std::string_view provider) {
  return best_among_us(all, [&](const Measurement& one) { return provider.empty() || one.provider == provider; });
}

double best_among_us(std::span<const Measurement> all, const CandidateFilter& is_included) {
  double best_us = std::numeric_limits<double>::infinity();
  for (const Measurement& candidate : all) {
    if (candidate.status == Status::ok && is_included(candidate)) best_us = std::min(best_us, candidate.time_us());
  }
  return best_us;
}

bool ran_out_of_time(const std::vector<Measurement>& candidates) {
  return std::ranges::count(candidates, kOutOfTime, &Measurement::reason) > 0;
}

std::string_view version() { return CONVTUNE_VERSION; }

}  // namespace convtune
