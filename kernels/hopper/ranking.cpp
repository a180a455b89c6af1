#include "kernels/hopper/ranking.hpp"

#include <cmath>
#include <map>
#include <set>

#include "kernels/hopper/inputs.hpp"

namespace convtune {
namespace {

struct Team {
  int tile_m;
  int warpgroups;
  int pingpong;
};

constexpr auto kHopperTeams = std::to_array<Team>({{64, 1, 0},
                                                   {64, 2, 1},
                                                   {128, 2, 0},
                                                   {128, 2, 1},
                                                   {192, 3, 0},
                                                   {192, 2, 1},
                                                   {256, 2, 0},
                                                   {256, 2, 1},
                                                   {384, 3, 0}});

/// The narrowest width for each number of tiles across a group, and the powers of two, which store best.
std::set<int> tile_widths(std::int64_t channels) {
  std::set<int> widths;
  for (int width = 16; width <= 256 && width < channels + 16; width += 16) {
    const auto tiles = ceil_div(channels, width);
    if (width == round_up(ceil_div(channels, tiles), 16) || (width % 64 == 0 && channels >= width))
      widths.insert(width);
  }
  if (channels > 32 && channels < 256) widths.insert(static_cast<int>(round_up(channels, 64)));
  return widths;
}

double step_clocks(const Problem& problem, const HopperConfig& config, const HopperLayout& layout, double block_steps) {
  const double rows = config.tile_m;
  const double width = config.tile_n;
  const double taps = layout.work.step_taps;
  const double row_bytes = step_row_bytes(problem, config);
  const double input_rows = layout.block.input_bytes / row_bytes;
  const double filter_rows = config.resident != 0 ? 0 : layout.block.filter_bytes / row_bytes;
  const double multiplying = taps * rows * width * row_bytes / HopperGpu::kMmaBytesPerClock;
  const double reading =
      (taps * rows / 64 * (64 + width) + (input_rows + filter_rows) / 2) * row_bytes / HopperGpu::kSharedBytesPerClock;
  // A row of a TMA box costs at least as much as 64 bytes. Multicast gains or loses up to 4%, in no way that shows
  // here, so it is left to the climb.
  const int box_columns = layout.work.box_columns;
  const double filter_row_cost =
      box_columns == 0 ? std::max(row_bytes, 64.0) : row_bytes * std::max(32.0 / box_columns, 1.0);
  const double loading =
      (input_rows * std::max(row_bytes, 64.0) + filter_rows * filter_row_cost) / HopperGpu::kLoadBytesPerClock;
  const double waiting =
      block_steps <= config.stages ? 0 : HopperGpu::kLoadLatency / ((config.stages - 1) * config.blocks);
  // Whatever does not bound the step still gets in its way a little.
  return std::max({multiplying, reading, loading, waiting, 70.0}) + 0.03 * reading + 0.09 * loading + 37;
}

double hopper_clocks(const Problem& problem, const Device& device, const HopperConfig& config,
                     const HopperLayout& layout) {
  const double blocks = static_cast<double>(layout.clusters) * layout.block.cluster;
  const double usable = device.multiprocessors * (layout.block.cluster > 2 ? HopperGpu::kShareForWideClusters : 1);
  const double rounds = std::ceil(static_cast<double>(layout.items) / layout.clusters);
  const double tiles = std::max(
      rounds,
      std::ceil(std::max(static_cast<double>(layout.items) * layout.block.cluster, blocks) / std::min(blocks, usable)));
  const double steps = layout.block_steps;
  const double multiplying = steps * step_clocks(problem, config, layout, steps * rounds);
  // An 8-bit result takes as many instructions as one of 16 bits.
  const int stored_bytes = std::max(element_bytes(problem.output_type()), 2);
  const double tile_bytes = (problem.epilogue.residual ? 1.5
                             : config.parts > 1        ? 2
                                                       : 1) *
                            stored_bytes * config.tile_m * config.tile_n;
  const double storing = config.split > 1
                             ? 500 + 7 * tile_bytes / HopperGpu::kStoreBytesPerClock
                             : 100 + tile_bytes / HopperGpu::kStoreBytesPerClock * (config.bulk_store != 0 ? 0.9 : 1);
  const bool hides_stores = config.pingpong != 0 || blocks > device.multiprocessors;
  const double steady =
      hides_stores ? std::max(multiplying, storing) + 0.5 * std::min(multiplying, storing) : multiplying + storing;
  const double first_filter =
      config.resident != 0 ? 0.2 * layout.work.steps * layout.block.filter_stage_bytes / HopperGpu::kLoadBytesPerClock
                           : 0;
  const double busy =
      (tiles - 1) * steady + multiplying + storing + first_filter + (layout.block.cluster > 1 ? 270 : 0);
  const double streaming = problem.traffic_bytes() / (HopperGpu::kMemoryBytesPerClock * device.multiprocessors);
  return 2 * HopperGpu::kLoadLatency + std::max(busy, streaming + storing) + 0.5 * std::min(busy, streaming) +
         PartsJoin::clocks(problem, device, config.parts);
}

/// Pairs that share a multiprocessor with other blocks seldom gain anything, and lean hardest on the order in which
/// blocks end, so no search proposes them.
std::optional<HopperConfig> searchable(const Problem& problem, const Device& device, const HopperConfig& config) {
  if (config.multicast != 0 && config.blocks > 1) return std::nullopt;
  return with_most_stages(problem, device, config);
}

void add_if_useful(const Problem& problem, const Device& device, const HopperConfig& config,
                   std::vector<Estimated<HopperConfig>>& all) {
  if (step_row_bytes(problem, config) > 32 && config.tile_c >= 2 * product_shape(problem).channels) return;
  const auto staged = searchable(problem, device, config);
  const auto layout = staged ? lay_out(problem, device, *staged) : std::nullopt;
  if (!staged || !layout) return;
  const bool has_one_tile = layout->items <= layout->clusters;
  if (has_one_tile && (config.pingpong != 0 || config.resident != 0)) return;
  all.push_back({hopper_clocks(problem, device, *staged, *layout), *staged});
}

/// One, and for a weight gradient also as many as give each multiprocessor a block, or two.
std::set<int> part_counts(const Problem& problem, const Device& device, std::int64_t blocks, int split) {
  const auto usable =
      static_cast<std::int64_t>(device.multiprocessors * (split > 2 ? HopperGpu::kShareForWideClusters : 1));
  std::set<int> counts{1};
  for (const int waves : {1, 2})
    counts.insert(static_cast<int>(std::clamp<std::int64_t>(waves * usable / blocks, 1, most_hopper_parts(problem))));
  return counts;
}

/// Every way to run one tile shape.
void add_variations(const Problem& problem, const Device& device, HopperConfig config,
                    std::vector<Estimated<HopperConfig>>& all) {
  for (config.bulk_store = 0; config.bulk_store <= 1; ++config.bulk_store) {
    for (config.multicast = 0; config.multicast <= 2; ++config.multicast) {
      for (config.resident = 0; config.resident <= 1; ++config.resident) {
        for (config.blocks = 1; config.blocks <= 3; ++config.blocks) {
          for (const int row_bytes : {128, 64, 32}) {
            config.tile_c = row_bytes / element_bytes(problem.dtype);
            add_if_useful(problem, device, config, all);
          }
        }
      }
    }
  }
}

/// Every height of tile and every way to divide its sum, for one width.
void add_tiles(const Problem& problem, const Device& device, int tile_n, std::initializer_list<int> halos,
               std::vector<Estimated<HopperConfig>>& all) {
  const std::int64_t rows = tiled_rows(problem, input_form(problem, false));
  const int box = box_columns(problem, {.tile_n = tile_n, .halo = *halos.begin()});
  const std::int64_t columns = problem.groups * ceil_div(tiled_columns(problem, box), tile_n) * hopper_phases(problem);
  for (const int split : {1, 2, 3, 4, 6, 8}) {
    std::map<int, std::vector<Estimated<HopperConfig>>> by_height;
    for (const auto& [tile_m, warpgroups, pingpong] : kHopperTeams) {
      const auto blocks = ceil_div(rows, tile_m) * columns * split;
      if (split > 1 && blocks > std::int64_t{2} * device.multiprocessors) continue;
      for (const int parts : part_counts(problem, device, blocks, split)) {
        for (const int halo : halos) {
          add_variations(problem, device,
                         {.tile_m = tile_m,
                          .tile_n = tile_n,
                          .warpgroups = warpgroups,
                          .split = split,
                          .pingpong = pingpong,
                          .halo = halo,
                          .parts = parts},
                         by_height[tile_m]);
        }
      }
    }
    for (auto& [tile_m, variations] : by_height) add_spread_out(all, std::move(variations), 0.05);
  }
}

}  // namespace

std::vector<Estimated<HopperConfig>> estimate_hopper_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<HopperConfig>> all;
  std::set<int> widths = tile_widths(tiled_columns(problem, 16));
  if (problem.group_c() > 16) widths.merge(tile_widths(tiled_columns(problem, 32)));
  for (const int tile_n : widths) add_tiles(problem, device, tile_n, {0}, all);
  return all;
}

std::vector<Estimated<HopperConfig>> estimate_halo_configs(const Problem& problem, const Device& device) {
  if (!suits_halo(problem)) return {};
  std::vector<Estimated<HopperConfig>> all;
  if (problem.pass == Pass::wgrad) {
    for (const int box : {64, 32, 16}) {
      if (box * problem.w.taps <= HopperGpu::kMostMmaColumns)
        add_tiles(problem, device, box * static_cast<int>(problem.w.taps), {8, 4, 2, 1}, all);
    }
    return all;
  }
  // With more columns, a tile's MMAs hide the loading of each tap's input.
  constexpr int most_columns = 128;
  const std::int64_t columns = product_shape(problem).columns;
  if (columns > most_columns) return {};
  for (const int tile_n : tile_widths(columns)) {
    for (const auto& [tile_m, warpgroups, pingpong] : kHopperTeams) {
      std::vector<Estimated<HopperConfig>> variations;
      for (const int halo : {1, 2, 3, 4})
        add_variations(
            problem, device,
            {.tile_m = tile_m, .tile_n = tile_n, .warpgroups = warpgroups, .pingpong = pingpong, .halo = halo},
            variations);
      add_spread_out(all, std::move(variations));
    }
  }
  return all;
}

std::optional<double> hopper_scaling(const Problem& from, const Problem& to, const Device& device,
                                     const HopperConfig& config) {
  const auto before = lay_out(from, device, config);
  const auto after = lay_out(to, device, config);
  if (!before || !after) return std::nullopt;
  // The model is fitted to splits of a wave or two. Their blocks do not persist, so each wave starts up anew.
  const auto clocks = [&](const Problem& problem, const HopperLayout& layout) {
    const double blocks = static_cast<double>(layout.items) * config.split;
    const double waves =
        config.split == 1 ? 1 : std::ceil(blocks / (HopperGpu::kShareForWideClusters * device.multiprocessors));
    return hopper_clocks(problem, device, config, layout) * (1 + waves) / 2;
  };
  return clocks(to, *after) / clocks(from, *before);
}

std::vector<HopperConfig> hopper_neighbours(const Problem& problem, const Device& device, const HopperConfig& config) {
  std::vector<HopperConfig> neighbours;
  const auto add = [&](int HopperConfig::* member, int value) {
    HopperConfig changed = config;
    changed.*member = value;
    if (member == &HopperConfig::pingpong)
      changed.warpgroups = value != 0 || config.tile_m % 128 == 0 ? 2 : config.tile_m / 64;
    if (value == config.*member) return;
    if (const auto staged = searchable(problem, device, changed)) neighbours.push_back(*staged);
  };
  const auto layout = lay_out(problem, device, config);
  if (layout && layout->items > layout->clusters) {
    add(&HopperConfig::pingpong, 1 - config.pingpong);
    add(&HopperConfig::resident, 1 - config.resident);
  }
  add(&HopperConfig::bulk_store, 1 - config.bulk_store);
  add(&HopperConfig::blocks, config.blocks == 2 ? 1 : 2);
  for (const int multicast : {0, 1, 2}) add(&HopperConfig::multicast, multicast);
  const int widest = 128 / element_bytes(problem.dtype);
  const std::int64_t channels = product_shape(problem).channels;
  if (channels % widest != 0 && channels > widest / 2)
    add(&HopperConfig::tile_c, config.tile_c == widest ? widest / 2 : widest);
  return neighbours;
}

}  // namespace convtune
