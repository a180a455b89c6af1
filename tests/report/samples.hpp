#pragma once

#include "core/problem_text.hpp"
#include "support/measurements.hpp"

namespace convtune::samples {

inline Measurement timed(const std::string& provider, const std::string& config, double time_us,
                         const std::set<Role>& roles = {}) {
  return ok_finalist(provider, config, {time_us, time_us * 0.99, time_us * 1.02, 20}, roles);
}

/// 2 GFLOP and 6 MB a call, with a limit of 5 us.
inline LayerResult layer_of(const std::string& name, int count, const std::vector<Measurement>& candidates) {
  return {{name, count, parse_problem("n1000c1000h1w1_k1000r1s1").problem},
          {"NVIDIA H100", 132},
          L2Mode::cold,
          {500, 3000, 1},
          candidates};
}

/// Runs of spaces become one, so that tests of content do not depend on column widths.
inline std::string squeeze(std::string text) {
  for (auto at = text.find("  "); at != std::string::npos; at = text.find("  ", at)) text.erase(at, 1);
  return text;
}

}  // namespace convtune::samples
