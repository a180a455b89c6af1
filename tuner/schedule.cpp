#include "tuner/schedule.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/measurement.hpp"

namespace convtune {

double nominal_time_us(const Problem& problem) {
  constexpr std::array tflops_by_type{600.0, 600.0, 300.0, 50.0, 50.0, 1200.0, 1200.0};
  const Ceilings nominal{tflops_by_type.at(static_cast<std::size_t>(problem.dtype)), 3000, 0};
  constexpr double launch_us = 3;
  return launch_us + *limit_us(problem, nominal);
}

double nominal_tuning_s(const Problem& problem) {
  // Compiling takes much the same for any size. Then come thousands of runs, most of them far from the limit.
  constexpr double compiling_s = 1.5;
  constexpr double runs = 10'000;
  return compiling_s + runs * nominal_time_us(problem) / 1e6;
}

bool is_costlier(const Layer& a, const Layer& b) {
  const auto total_us = [](const Layer& layer) {
    return static_cast<double>(layer.count) * nominal_time_us(layer.problem);
  };
  return total_us(a) > total_us(b);
}

std::vector<int> assign_shards(std::span<const Layer> layers, int count) {
  std::vector<std::size_t> longest_first(layers.size());
  std::iota(longest_first.begin(), longest_first.end(), 0);
  std::ranges::sort(longest_first, {},
                    [&](std::size_t i) { return std::pair(-nominal_tuning_s(layers[i].problem), layers[i].problem); });
  std::set<std::pair<double, int>> loads_s;
  for (int shard = 0; shard < count && shard < std::ssize(layers); ++shard) loads_s.emplace(0, shard);
  std::vector<int> shards(layers.size());
  for (const std::size_t i : longest_first) {
    const auto [load_s, lightest] = loads_s.extract(loads_s.begin()).value();
    shards[i] = lightest;
    loads_s.emplace(load_s + nominal_tuning_s(layers[i].problem), lightest);
  }
  return shards;
}

std::vector<Layer> layers_of_shard(std::vector<Layer> layers, const Shard& shard) {
  const std::vector<int> shards = assign_shards(layers, shard.count);
  std::vector<Layer> own;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (shards[i] == shard.index) own.push_back(std::move(layers[i]));
  }
  return own;
}

std::vector<std::size_t> tuning_order(std::span<const Layer> layers, bool has_budget) {
  std::vector<std::size_t> order(layers.size());
  std::iota(order.begin(), order.end(), 0);
  if (has_budget) std::ranges::stable_sort(order, is_costlier, [&](std::size_t i) -> auto& { return layers[i]; });
  return order;
}

}  // namespace convtune
