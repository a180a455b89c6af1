#pragma once

#include "cache/entry.hpp"
#include "core/problem_text.hpp"
#include "support/measurements.hpp"

namespace convtune::samples {

inline ProviderInfo legacy(const std::string& cudnn = "9.19.0") { return {"cudnn-legacy", true, {{"cudnn", cudnn}}}; }
inline ProviderInfo graph(const std::string& cudnn = "9.19.0") { return {"cudnn-graph", true, {{"cudnn", cudnn}}}; }
inline ProviderInfo tiled(const std::string& family = "1") {
  return {"tiled", false, {{"nvrtc", "13.0"}, {"tiled", family}}};
}
inline Search everything() { return {{legacy(), graph(), tiled()}}; }

inline Measurement finalist(const std::string& provider, const std::string& config, double time_us,
                            const std::set<Role>& roles = {}) {
  return ok_finalist(provider, config, {time_us, time_us - 0.25, time_us + 0.25, 20}, roles);
}

inline LayerResult result_of(const std::vector<Measurement>& candidates, int batch = 1) {
  Problem problem = parse_problem("n1c64h56w56_k64r3s3_pad1").problem;
  problem.n = batch;
  return {{"conv", 3, problem},
          {"NVIDIA H100", 132, "580.1", "9.19.0", "0.1.0"},
          L2Mode::cold,
          {700, 3000, 1.5},
          candidates};
}

/// One candidate a provider; ours wins.
inline CacheEntry full_entry(int batch = 1) {
  return make_entry(result_of({finalist("cudnn-legacy", "gemm", 30, {Role::get_v7, Role::find}),
                               finalist("cudnn-graph", "engine=5", 20, {Role::heuristic, Role::cudnn_best}),
                               finalist("tiled", "tile=64", 10, {Role::winner})},
                              batch),
                    everything());
}

inline CacheEntry lone_entry(const ProviderInfo& provider, const std::string& config, double time_us,
                             Effort effort = Effort::normal) {
  return make_entry(result_of({finalist(provider.name, config, time_us, {Role::winner})}), {{provider}, effort});
}

inline std::vector<std::string> configs_of(const std::vector<Measurement>& candidates) {
  std::vector<std::string> configs;
  configs.reserve(candidates.size());
  for (const Measurement& candidate : candidates) configs.push_back(candidate.config);
  return configs;
}

}  // namespace convtune::samples
