#include "kernels/window/config.hpp"

#include <cmath>
#include <set>

namespace convtune {
namespace {

/// The least size from `bytes` up that is an odd multiple of `step`, which sets neighbours in different banks.
std::int64_t odd_multiple(std::int64_t bytes, std::int64_t step) { return (ceil_div(bytes, step) | 1) * step; }

/// Sixteen lanes read at once: four quads of four neighbouring outputs' windows. ldmatrix reads two quads of eight.
std::int64_t window_pixel_bytes(const Problem& problem, const WindowGeometry& geometry) {
  const std::int64_t bytes = geometry.groups * geometry.chunk_quads * 8;
  if (geometry.by_matrices) return odd_multiple(bytes, 16);
  if (bytes <= 32 || bytes % 16 != 0) return bytes;
  const bool quads_are_neighbours = geometry.chunk_quads >= 4;
  return odd_multiple(bytes, quads_are_neighbours && problem.w.stride % 2 != 0 ? 32 : 16);
}

std::int64_t window_row_bytes(const Problem& problem, const WindowConfig& config, const WindowGeometry& geometry) {
  // The four quads may also lie in two rows, which are therefore half the banks apart.
  if (!geometry.by_matrices) return odd_multiple(geometry.columns * geometry.pixel_bytes, 64);
  // The eight pixels may go on in the next row, and then so do their banks, if some padding can make them.
  const std::int64_t tile_bytes = config.tile_q * geometry.pixel_bytes % 128;
  const std::int64_t least = round_up(geometry.columns, problem.w.stride) * geometry.pixel_bytes;
  for (std::int64_t bytes = least; bytes < least + 128; bytes += 16) {
    if (bytes * problem.h.stride % 128 == tile_bytes) return bytes;
  }
  return least;
}

void assign_window_memory(const Problem& problem, const WindowConfig& config, WindowGeometry& geometry) {
  geometry.by_matrices = problem.group_c() % 8 == 0;
  geometry.pixel_bytes = window_pixel_bytes(problem, geometry);
  geometry.row_bytes = window_row_bytes(problem, config, geometry);
  geometry.filter_bytes = odd_multiple(problem.h.taps * problem.w.taps * ceil_div(problem.group_c(), 4) * 8,
                                       geometry.by_matrices ? 16 : 32);
  geometry.output_bytes = odd_multiple(std::int64_t{2} * config.tile_k, 16);
  geometry.filters_at = config.buffers * geometry.rows * geometry.row_bytes;
  geometry.outputs_at = geometry.filters_at + config.tile_k * geometry.filter_bytes;
  geometry.shared_bytes = geometry.outputs_at + std::int64_t{config.tile_p} * config.tile_q * geometry.output_bytes;
}

double geometry_clocks(const Problem& problem, const Device& device, const WindowConfig& config,
                       const WindowGeometry& g) {
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double warps = config.warps_m * config.warps_n;
  const double warp_steps = real(ceil_div(g.jobs, config.warps_n) * g.steps * config.chunks);
  const double multiplying =
      warps * warp_steps *
      std::max(1.7 * real(g.row_blocks * g.column_blocks), 2.3 * real(2 * g.row_blocks + g.column_blocks));
  const double window_quads = real(g.rows * g.columns * g.groups * g.chunk_quads * config.chunks);
  const double quad_clocks = problem.group_c() % 4 == 0 ? 0.15 : 0.4;
  const double output_bytes = 2.0 * config.tile_p * config.tile_q * config.tile_k;
  const double busy = multiplying + window_quads * quad_clocks + output_bytes / 30 + 40 * warps * config.chunks;
  // Runs of less than a cache line, or than a sector, use the memory badly.
  const auto waste = [](double run_bytes, double whole_bytes) {
    return run_bytes >= whole_bytes ? 1 : std::max(1 + 16 / run_bytes, 40 / run_bytes);
  };
  const double moving = window_quads * 8 / 30 * waste(real(g.groups * g.chunk_quads * 8), real(2 * problem.c)) +
                        output_bytes / 15 * waste(2.0 * config.tile_k, real(2 * problem.k));
  const double rounds = real(ceil_div(g.tiles, g.slice_blocks));
  const double resident = std::ceil(real(g.slice_blocks * g.slices) / device.multiprocessors);
  const double working = busy * std::max(1.0, 8 / warps);
  const double alone = config.buffers == 2 && rounds > 1 ? std::max(1300.0, working) : 1300.0 * config.chunks + working;
  const double filters = real(config.tile_k * g.filter_bytes) / 8 * (quad_clocks + 0.2) * resident;
  return filters +
         rounds * (std::max(alone, resident * std::max(busy, moving)) + 0.25 * (alone + resident * (busy + moving)));
}

/// The widest few that divide the channels evenly.
std::vector<int> channel_tiles(const Problem& problem) {
  std::vector<int> sizes;
  for (int size = static_cast<int>(std::min<std::int64_t>(problem.k, 160)); size >= 1 && sizes.size() < 5; --size) {
    const bool is_even = problem.k % size == 0 && (size % problem.group_k() == 0 || problem.group_k() % size == 0);
    if (is_even && (sizes.empty() || size % 8 == 0)) sizes.push_back(size);
  }
  return sizes;
}

std::vector<Estimated<WindowConfig>> window_variations(const Problem& problem, const Device& device,
                                                       WindowConfig config) {
  std::set<int> chunk_counts{1};
  for (const int channels : {16, 32, 64}) {
    if (problem.group_c() % channels == 0)
      chunk_counts.insert(static_cast<int>(std::min<std::int64_t>(problem.group_c() / channels, 1024)));
  }
  std::vector<Estimated<WindowConfig>> variations;
  for (const int chunks : chunk_counts) {
    for (const auto& [warps_m, warps_n] :
         {std::pair{4, 1}, {8, 1}, {2, 2}, {4, 2}, {2, 4}, {1, 4}, {1, 8}, {2, 1}, {1, 1}}) {
      config.chunks = chunks;
      config.warps_m = warps_m;
      config.warps_n = warps_n;
      for (config.buffers = 1; config.buffers <= 2; ++config.buffers) {
        if (const auto geometry = window_geometry(problem, device, config))
          variations.push_back({geometry_clocks(problem, device, config, *geometry), config});
      }
    }
  }
  return variations;
}

}  // namespace

std::optional<WindowGeometry> window_geometry(const Problem& problem, const Device& device,
                                              const WindowConfig& config) {
  const int warps = config.warps_m * config.warps_n;
  const bool is_even = problem.k % config.tile_k == 0 &&
                       (config.tile_k % problem.group_k() == 0 || problem.group_k() % config.tile_k == 0);
  if (config.buffers > 1 && config.chunks > 1) return std::nullopt;
  if (!is_even || warps > 8 || (config.chunks > 1 && problem.group_c() % (std::int64_t{8} * config.chunks) != 0))
    return std::nullopt;

  WindowGeometry g{};
  g.groups = ceil_div(config.tile_k, problem.group_k());
  g.chunk_quads = ceil_div(problem.group_c(), 4) / config.chunks;
  g.rows = (config.tile_p - 1) * problem.h.stride + problem.h.reach();
  g.columns = (config.tile_q - 1) * problem.w.stride + problem.w.reach();
  g.row_blocks = ceil_div(std::int64_t{config.tile_p} * config.tile_q, std::int64_t{16} * config.warps_m);
  const std::int64_t group_blocks = ceil_div(config.tile_k / g.groups, 8);
  const std::int64_t group_jobs =
      std::clamp(ceil_div(config.warps_n, g.groups), ceil_div(group_blocks, 4), group_blocks);
  g.column_blocks = ceil_div(group_blocks, group_jobs);
  g.jobs = g.groups * ceil_div(group_blocks, g.column_blocks);
  g.steps = ceil_div(problem.h.taps * problem.w.taps * g.chunk_quads, 4);
  // The depth is unrolled. Sums stay in registers from chunk to chunk, and chunks lie apart in different groups.
  const bool is_small =
      g.row_blocks <= 7 && g.row_blocks * g.column_blocks <= 16 && g.steps * g.row_blocks * g.column_blocks <= 512;
  if (!is_small || g.jobs < config.warps_n || (config.chunks > 1 && (g.jobs > config.warps_n || g.groups > 1)))
    return std::nullopt;
  if (std::max(g.rows, g.columns) > 4096) return std::nullopt;

  assign_window_memory(problem, config, g);
  const std::int64_t registers = round_up(g.row_blocks * (4 * g.column_blocks + 4) + 4 * g.column_blocks + 44, 8);
  constexpr std::int64_t most_blocks = 8;
  g.blocks = std::min({blocks_that_fit(device, g.shared_bytes), 2048 / registers / warps, most_blocks});
  g.tiles = output_tiles(problem, config);
  g.slices = problem.k / config.tile_k;
  g.slice_blocks = std::clamp<std::int64_t>(g.blocks * device.multiprocessors / g.slices, 1, g.tiles);
  if (g.blocks == 0) return std::nullopt;
  return g;
}

double window_clocks(const Problem& problem, const Device& device, const WindowConfig& config) {
  return geometry_clocks(problem, device, config, window_geometry(problem, device, config).value());
}

std::vector<Estimated<WindowConfig>> estimate_window_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<WindowConfig>> all;
  for (const int tile_k : channel_tiles(problem)) {
    for (const int tile_q : even_tiles(problem.q(), {8, 16, 32, 64, 256})) {
      for (const int tile_p : even_tiles(problem.p(), {1, 2, 4, 8, 16})) {
        add_spread_out(all, window_variations(problem, device, {tile_p, tile_q, tile_k}));
      }
    }
  }
  return all;
}

}  // namespace convtune
