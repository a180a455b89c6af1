#pragma once

#include <algorithm>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/config.hpp"
#include "core/device.hpp"
#include "kernels/arguments.hpp"

namespace convtune {

/// A configuration and its cost model's verdict. Only the order of estimates matters.
template <class Config>
struct Estimated {
  double cost;
  Config config;
};

/// The shared memory that the system keeps for each block.
inline constexpr int kReservedSharedBytes = 1024;

/// How many blocks one multiprocessor has the shared memory for.
inline std::int64_t blocks_that_fit(const Device& device, std::int64_t shared_bytes) {
  return (device.block_shared_bytes + kReservedSharedBytes) / (shared_bytes + kReservedSharedBytes);
}

/// For a kernel that takes tile_p by tile_q outputs at a time.
template <class Config>
Tiling image_tiling(const Problem& problem, const Config& config) {
  return {ceil_div(problem.p(), config.tile_p), ceil_div(problem.q(), config.tile_q)};
}

/// Over the batch, and the planes of each image.
template <class Config>
std::int64_t output_tiles(const Problem& problem, const Config& config) {
  const Tiling tiling = image_tiling(problem, config);
  return problem.n * problem.d.output() * tiling.down * tiling.across;
}

/// For each limit, the least size that covers `extent` in as few tiles.
inline std::set<int> even_tiles(std::int64_t extent, std::initializer_list<int> limits) {
  std::set<int> sizes;
  for (const int limit : limits) sizes.insert(static_cast<int>(ceil_div(extent, ceil_div(extent, limit))));
  return sizes;
}

/// Adds the variations of one tile shape, each a little dearer than the last. A model's errors are alike within a
/// shape, so a short list does better with many shapes than with many variations of one.
template <class Config>
void add_spread_out(std::vector<Estimated<Config>>& all, std::vector<Estimated<Config>> variations, double step = 0.1) {
  std::ranges::stable_sort(variations, {}, &Estimated<Config>::cost);
  for (int place = 0; const auto& [cost, config] : variations) all.push_back({cost * (1 + step * place++), config});
}

/// The texts of the `count` cheapest, in order.
template <class Config>
std::vector<std::string> cheapest(std::vector<Estimated<Config>> all, std::size_t count) {
  std::ranges::stable_sort(all, {}, &Estimated<Config>::cost);
  std::vector<std::string> texts;
  for (const auto& one : std::span(all).first(std::min(count, all.size()))) texts.push_back(format_config(one.config));
  return texts;
}

}  // namespace convtune
