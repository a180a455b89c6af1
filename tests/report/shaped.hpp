#pragma once

#include "report/analysis/devices.hpp"
#include "samples.hpp"

namespace convtune::samples {

/// A layer of this problem, whose one candidate takes `time_us`. Its limit is far away.
inline LayerResult shaped(const std::string& problem, double time_us, const std::string& name = "") {
  LayerResult result = layer_of(name, 1, {timed("tiled", "a", time_us, {Role::winner})});
  result.layer.problem = parse_problem(problem).problem;
  result.ceilings = {1e6, 1e6, 0};
  result.candidates[0].host_us.reset();
  return result;
}

inline LayerRefs refs(const std::vector<LayerResult>& results) { return split_by_device(results).front().layers; }

}  // namespace convtune::samples
