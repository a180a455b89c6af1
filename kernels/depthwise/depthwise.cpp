#include "kernels/depthwise/depthwise.hpp"

#include <cmath>

#include "kernels/depthwise/config.hpp"

namespace convtune {
namespace {

// NVRTC takes about 5 ms for each load of an unrolled patch. A search leaves larger patches to the rolled loop.
constexpr std::int64_t kMostUnrolledLoads = 512;
constexpr std::int64_t kLeastRolledTaps = 128;

/// Bands are few and long, so what counts is how evenly they fill the GPU, and how much of a row's latency shows. The
/// three parts overlap, but their sum orders bands best.
double band_clocks(const Problem& problem, const Device& device, const DepthwiseConfig& config) {
  const ThreadWork work(problem, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const bool sums_filters = problem.pass == Pass::wgrad;
  const std::int64_t bands = sums_filters ? ceil_div(work.tiles, std::int64_t{config.tiles} * config.parts) : 1;
  const double rows = real(bands * std::min(work.rows.inputs, problem.h.size + (sums_filters ? problem.h.pad : 0)));
  const double instructions =
      real((work.taps * config.tile_q + work.columns.inputs) * config.vector + 2 * work.columns.inputs + 33) +
      config.tile_q * (2 + config.vector * (sums_filters ? real(problem.h.taps) : 0.5));
  const double sharing = sums_filters ? 0 : 16.0 * real(work.taps) * config.vector / config.tiles;
  const std::int64_t block_warps = ceil_div(std::int64_t{config.lanes} * config.tiles, 32);
  const std::int64_t blocks = ceil_div(work.blocks(problem, config), device.multiprocessors);
  const std::int64_t resident = std::max<std::int64_t>(2048 / (block_warps * (work.registers + 9)), 1);
  const double issuing = real(ceil_div(blocks * block_warps, 4)) * (rows * instructions + sharing);
  const double waiting =
      real(ceil_div(blocks, resident)) * (rows * (1.3 * instructions + 760.0 / config.sliding) + 200);
  const int run_bytes = config.lanes * config.vector * element_bytes(problem.dtype);
  const double streaming = problem.traffic_bytes() / (12.0 * device.multiprocessors) * std::max(1.0, 48.0 / run_bytes) *
                           (run_bytes % 32 == 0 ? 1 : 1.12) *
                           (1 + 0.2 * real(problem.w.taps - 1) / (config.tile_q * config.tiles));
  return issuing + waiting + streaming + PartsJoin::clocks(problem, device, config.parts);
}

/// Clocks on one multiprocessor: issuing instructions, the L1's traffic, the memory's, and the latency of each wave.
double depthwise_clocks(const Problem& problem, const Device& device, const DepthwiseConfig& config) {
  if (config.sliding != 0) return band_clocks(problem, device, config);
  const ThreadWork work(problem, config);
  // A thread takes a patch for each plane of the filter or, in a weight gradient, for each of its tiles.
  const bool sums_filters = problem.pass == Pass::wgrad;
  const auto patches =
      static_cast<double>(sums_filters ? ceil_div(work.tiles, std::int64_t{config.tiles} * config.parts)
                                       : tap_walk(problem, problem.d).most_taps());
  const double loads = patches * static_cast<double>(work.rows.inputs * work.columns.inputs);
  const double stores = (sums_filters ? patches : 1) * static_cast<double>(work.rows.outputs * work.columns.outputs);
  const std::int64_t filter_reads = config.rolled != 0 ? config.tile_p : 1;
  const auto taps = static_cast<double>(sums_filters ? 3 * work.taps : filter_reads * problem.depth());
  const double instructions = patches * (static_cast<double>(work.products) + 80) + loads * (2 + config.vector) +
                              stores * (2 + config.vector / 2.0) + taps * (1 + 8.0 * config.vector / config.tiles);
  const double block_warps = std::ceil(config.lanes * config.tiles / 32.0);
  const double warps =
      std::ceil(static_cast<double>(work.blocks(problem, config)) / device.multiprocessors) * block_warps;
  const double run_bytes = config.lanes * config.vector * element_bytes(problem.dtype);
  const double lines = 32.0 / config.lanes * std::ceil(run_bytes / 128);
  const double issuing = std::ceil(warps / 4) * instructions;
  const double caching = warps * ((loads + stores) * std::max(lines, 2.0) + taps * config.vector);
  const double streaming = problem.traffic_bytes() / (13.0 * device.multiprocessors) * std::max(1.0, 48 / run_bytes);
  const double waves = std::ceil(warps / (4 * std::min(std::floor(512.0 / static_cast<double>(work.registers)), 16.0)));
  const double waiting =
      waves * patches * 900 * std::sqrt(static_cast<double>(work.rows.inputs) / static_cast<double>(work.rows_ahead));
  return std::max({issuing, caching, streaming}) + 0.3 * (issuing + caching + waiting) +
         PartsJoin::clocks(problem, device, config.parts);
}

/// As many as give the GPU all the blocks that its registers hold at once.
int parts_of_one_wave(const Problem& problem, const Device& device, const DepthwiseConfig& config) {
  const ThreadWork work(problem, config);
  const std::int64_t resident = std::clamp<std::int64_t>(
      65536 / (work.registers * round_up(std::int64_t{config.lanes} * config.tiles, 32)), 1, 8);
  const std::int64_t parts =
      std::min(resident * device.multiprocessors / (work.slices * problem.d.taps), ceil_div(work.tiles, config.tiles));
  return static_cast<int>(std::clamp<std::int64_t>(parts, 1, PartsJoin::most_parts(problem)));
}

/// The blocks for one thread's tile: each divisor of the channels, filled to about 64, 128 and 256 threads.
std::vector<Estimated<DepthwiseConfig>> block_variations(const Problem& problem, const Device& device,
                                                         DepthwiseConfig config) {
  std::vector<Estimated<DepthwiseConfig>> variations;
  for (config.lanes = 64; config.lanes >= 1; --config.lanes) {
    for (const int threads : {128, 256, 64}) {
      config.tiles = threads / config.lanes;
      config.parts = 1;
      if (!lay_out_depthwise(problem, device, config) ||
          ThreadWork(problem, config).unrolled_loads > kMostUnrolledLoads)
        continue;
      if (problem.pass == Pass::wgrad) config.parts = parts_of_one_wave(problem, device, config);
      variations.push_back({depthwise_clocks(problem, device, config), config});
    }
  }
  return variations;
}

/// For each width of band, its few best heights.
std::vector<Estimated<DepthwiseConfig>> estimate_bands(const Problem& problem, const Device& device) {
  if (!can_slide(problem)) return {};
  const auto extent = counted_shape(problem).extent;
  std::vector<Estimated<DepthwiseConfig>> all;
  for (const int vector : {1, 2, 4, 8}) {
    for (const int tile_q : even_tiles(extent[2], {2, 4, 7})) {
      std::vector<Estimated<DepthwiseConfig>> bands;
      for (const int tile_p : even_tiles(extent[1], {8, 14, 20, 32, 64, DepthwiseConfig::kTallestBand})) {
        for (const int sliding : {1, 2, 4}) {
          const auto blocks = block_variations(
              problem, device, {.vector = vector, .tile_p = tile_p, .tile_q = tile_q, .sliding = sliding});
          add_spread_out(bands, blocks, 0.2);
        }
      }
      add_spread_out(all, std::move(bands), 0.05);
    }
  }
  return all;
}

std::vector<Estimated<DepthwiseConfig>> estimate_tiles(const Problem& problem, const Device& device) {
  const auto extent = counted_shape(problem).extent;
  std::vector<Estimated<DepthwiseConfig>> all;
  for (const int vector : {1, 2, 4, 8}) {
    for (const int tile_p : {1, 2, 3, 4, 7, 8}) {
      for (const int tile_q : {1, 2, 3, 4, 7, 8}) {
        if (tile_p > extent[1] || tile_q > extent[2]) continue;
        add_spread_out(all, block_variations(problem, device, {vector, tile_p, tile_q}));
        if (problem.h.taps * problem.w.taps >= kLeastRolledTaps)
          add_spread_out(all, block_variations(problem, device,
                                               {.vector = vector, .tile_p = tile_p, .tile_q = tile_q, .rolled = 1}));
      }
    }
  }
  return all;
}

/// The two models cannot be compared, so tiles and bands take turns. Bands gain most on large filters.
std::vector<Estimated<DepthwiseConfig>> estimate_depthwise_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<DepthwiseConfig>> all;
  const auto take_turns = [&](std::vector<Estimated<DepthwiseConfig>> kind, double apart) {
    std::ranges::stable_sort(kind, {}, &Estimated<DepthwiseConfig>::cost);
    for (int place = 0; const auto& one : kind) all.push_back({++place * apart, one.config});
  };
  take_turns(estimate_tiles(problem, device), 1);
  take_turns(estimate_bands(problem, device), problem.h.taps * problem.w.taps > 9 ? 1 : 3);
  return all;
}

/// A band that spans the image should span a taller one too, where a second band of a few rows would double the time.
DepthwiseConfig with_open_ended_band(const Problem& problem, DepthwiseConfig config) {
  if (config.sliding != 0 && config.tile_p >= counted_shape(problem).extent[1])
    config.tile_p = DepthwiseConfig::kTallestBand;
  return config;
}

}  // namespace

std::unique_ptr<KernelFamily> make_depthwise_family(const Device& device, Compiler& compiler) {
  const PointerKernels<DepthwiseConfig> kernels{.name = "depthwise",
                                                .revision = 1,
                                                .first_round_sizes = {4, 24, 128},
                                                .find_obstacle = find_depthwise_obstacle,
                                                .lay_out = lay_out_depthwise,
                                                .clocks = depthwise_clocks,
                                                .estimate = estimate_depthwise_configs,
                                                .judges_pass_and_rank = true,
                                                .generalised = with_open_ended_band};
  return std::make_unique<PointerFamily<DepthwiseConfig>>(kernels, device, compiler);
}

}  // namespace convtune
