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

std::string_view version() { return CONVTUNE_VERSION; }

}  // namespace convtune
