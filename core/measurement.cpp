#include "core/measurement.hpp"

#include <algorithm>
#include <limits>

namespace convtune {

double Measurement::time_us() const { return timing ? timing->time_us : std::numeric_limits<double>::infinity(); }

std::optional<double> limit_us(const Problem& problem, const Ceilings& ceilings) {
  if (ceilings.tflops <= 0 || ceilings.gbps <= 0) return std::nullopt;
  return std::max(problem.traffic_bytes() / (ceilings.gbps * 1e3),
                  ceilings.launch_us + problem.flops() / (ceilings.tflops * 1e6));
}

const Measurement* find_role(const std::vector<Measurement>& candidates, Role role) {
  const auto found = std::ranges::find_if(candidates, [&](const Measurement& m) { return m.roles.contains(role); });
  return found == candidates.end() ? nullptr : &*found;
}

const Measurement* fastest_finalist(const std::vector<Measurement>& candidates, Role role,
                                    const CandidateFilter& is_eligible) {
  const auto rank = [&](const Measurement& m) { return std::pair(m.time_us(), !m.roles.contains(role)); };
  const Measurement* best = nullptr;
  for (const Measurement& candidate : candidates) {
    if (!candidate.is_ok_finalist() || !candidate.timing || !is_eligible(candidate)) continue;
    if (best == nullptr || rank(candidate) < rank(*best)) best = &candidate;
  }
  return best;
}

void award(std::vector<Measurement>& candidates, Role role, const CandidateFilter& is_eligible) {
  const Measurement* best = fastest_finalist(candidates, role, is_eligible);
  for (Measurement& candidate : candidates) {
    candidate.roles.erase(role);
    if (&candidate == best) candidate.roles.insert(role);
  }
}

std::string_view version() { return CONVTUNE_VERSION; }

}  // namespace convtune
