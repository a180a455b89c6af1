#include "providers/cudnn/knob_climb.hpp"

#include <cudnn.h>

#include <algorithm>
#include <bit>
#include <random>

namespace convtune {

namespace {

/// Sums this long, as of a weight gradient, have few outputs, and are slow unless they are split.
constexpr std::int64_t kLongDepth = 1 << 14;

bool is_split_knob(int type) { return type == CUDNN_KNOB_TYPE_SPLIT_K_SLC || type == CUDNN_KNOB_TYPE_SPLIT_K_BUF; }

}  // namespace

bool has_sensible_split(const EngineConfig& config, std::int64_t depth, const EngineConfig& proven) {
  constexpr std::int64_t step_depth = 64;
  return std::ranges::all_of(config.knobs, [&](const auto& knob) {
    const auto [type, slices] = knob;
    if (!is_split_knob(type) || slices <= 1 || (proven.knobs.contains(type) && proven.knobs.at(type) == slices))
      return true;
    const bool is_round = std::has_single_bit(static_cast<std::uint64_t>(slices % 3 == 0 ? slices / 3 : slices));
    return is_round && slices <= depth / step_depth && (slices <= 32 || depth >= kLongDepth);
  });
}

std::vector<EngineConfig> sample_knobs(EngineId engine, const std::vector<KnobRange>& knobs, std::size_t count,
                                       std::int64_t depth) {
  double points = 1;
  for (const auto& knob : knobs) points *= static_cast<double>(knob.count());
  const bool takes_all = points <= static_cast<double>(count);
  std::vector<EngineConfig> configs;
  if (!takes_all) configs.push_back({engine});
  std::mt19937_64 random(1);
  for (std::uint64_t point = 0; configs.size() < (takes_all ? static_cast<std::size_t>(points) : count); ++point) {
    EngineConfig config{engine};
    std::uint64_t digits = point;
    for (const auto& knob : knobs) {
      const auto values = static_cast<std::uint64_t>(knob.count());
      config.knobs[knob.type] =
          knob.least + static_cast<std::int64_t>((takes_all ? digits : random()) % values) * knob.step;
      digits /= values;
      if (takes_all || !is_split_knob(knob.type)) continue;
      config.knobs.erase(knob.type);  // the climb tries them
      if (depth >= kLongDepth && knob.type == CUDNN_KNOB_TYPE_SPLIT_K_SLC && point % 2 == 0)
        config.knobs[knob.type] = std::min<std::int64_t>(knob.most, 32);
    }
    configs.push_back(std::move(config));
  }
  return configs;
}

std::vector<EngineConfig> knob_neighbours(const EngineConfig& start, const std::vector<KnobRange>& knobs) {
  constexpr std::int64_t farthest = 128;
  std::vector<EngineConfig> neighbours;
  for (std::int64_t distance = 1; distance <= farthest; ++distance) {
    for (const auto& knob : knobs) {
      const auto chosen = start.knobs.find(knob.type);
      const std::int64_t origin = chosen == start.knobs.end() ? knob.least - knob.step : chosen->second;
      for (const std::int64_t value : {origin + distance * knob.step, origin - distance * knob.step}) {
        if (value < knob.least || value > knob.most) continue;
        neighbours.push_back(start);
        neighbours.back().knobs[knob.type] = value;
      }
    }
  }
  return neighbours;
}

std::vector<ClimbStart> climb_starts(const std::vector<Measurement>& measured) {
  constexpr double reach = 2;
  std::vector<ClimbStart> all;
  for (const auto& candidate : measured) {
    const bool is_sound = candidate.status == Status::ok || candidate.status == Status::pruned;
    if (is_sound && candidate.timing) all.push_back({parse_engine_config(candidate.config), candidate.time_us()});
  }
  std::ranges::stable_sort(all, {}, &ClimbStart::time_us);
  std::vector<ClimbStart> starts;
  std::set<EngineId> engines;
  for (const auto& start : all) {
    if (start.time_us <= reach * all.front().time_us && engines.insert(start.config.engine).second)
      starts.push_back(start);
  }
  return starts;
}

std::size_t climb_budget(Effort effort, int round, double best_us) {
  if (effort == Effort::quick || round >= (effort == Effort::normal ? 3 : 8)) return 0;
  // A candidate costs about 2 ms to build and 15 runs to screen. Later rounds only follow up the few gains.
  const double budget_us = (effort == Effort::normal ? 0.4e6 : 4e6) / (round + 1);
  return static_cast<std::size_t>(std::max(budget_us / (2000 + 15 * best_us), 8.0));
}

}  // namespace convtune
