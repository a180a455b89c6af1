#include "kernels/depthwise/depthwise.hpp"

#include <bit>
#include <cmath>

#include "kernels/pointer_family.hpp"
#include "kernels/thread_walk.hpp"

namespace convtune {
namespace {

struct DepthwiseConfig {
  int vector = 0;   ///< channels of one thread
  int tile_p = 0;   ///< its output rows, of each phase
  int tile_q = 0;   ///< its output columns
  int lanes = 0;    ///< threads of a block along the channels
  int tiles = 0;    ///< threads of a block along the pixels
  int rolled = 0;   ///< whether the input's rows are a loop
  int sliding = 0;  ///< if the tile is a band that the filter slides down, how many rows are read ahead
  int parts = 1;    ///< blocks that divide a weight gradient's tiles
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = DepthwiseConfig;
    return std::to_array<Setting<Self>>({{"vector", &Self::vector, 1, 8},
                                         {"tile_p", &Self::tile_p, 1, 128},
                                         {"tile_q", &Self::tile_q, 1, 8},
                                         {"lanes", &Self::lanes, 1, 64},
                                         {"tiles", &Self::tiles, 1, 256},
                                         {"rolled", &Self::rolled, 0, 1, true},
                                         {"sliding", &Self::sliding, 0, 4, true},
                                         {"parts", &Self::parts, 1, PartsJoin::kMostParts, true},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

// NVRTC takes about 5 ms for each load of an unrolled patch. A search leaves larger patches to the rolled loop.
constexpr std::int64_t kMostUnrolledLoads = 512;
constexpr std::int64_t kLeastRolledTaps = 128;

/// For one tile and one plane of the filter.
struct ThreadWork {
  ThreadWalk rows;
  ThreadWalk columns;
  std::int64_t taps;
  std::int64_t products;
  std::int64_t unrolled_products, unrolled_loads;
  std::int64_t rows_ahead;
  std::int64_t registers;
  std::int64_t tiles;  ///< of one thread's channels
  std::int64_t slices;

  ThreadWork(const Problem& problem, const DepthwiseConfig& config)
      : rows(problem, problem.h, config.tile_p),
        columns(problem, problem.w, config.tile_q),
        taps(problem.h.taps * problem.w.taps),
        products(taps * config.tile_p * config.tile_q * config.vector),
        unrolled_products(config.rolled != 0 ? rows.outputs * problem.w.taps * config.tile_q * config.vector
                                             : products),
        unrolled_loads((config.rolled != 0 ? 1 : rows.inputs) * columns.inputs),
        tiles(problem.n * (problem.pass == Pass::dgrad ? problem.d.size : problem.d.output()) * rows.tiles *
              columns.tiles),
        slices(problem.c / config.vector / config.lanes) {
    const int bytes = element_bytes(problem.dtype);
    const std::int64_t sum_registers = std::int64_t{config.vector} * (bytes == 8 ? 2 : 1);
    const std::int64_t row_registers = columns.inputs * ceil_div(std::int64_t{config.vector} * bytes, 4);
    rows_ahead = config.rolled != 0 ? 1 : std::clamp<std::int64_t>(56 / row_registers, 1, rows.inputs);
    const std::int64_t image_taps = config.rolled != 0 ? 8 : config.tile_p * problem.w.taps;
    const std::int64_t held_taps = problem.pass == Pass::wgrad ? taps + 4 : image_taps;
    registers =
        sum_registers * (rows.outputs * columns.outputs + held_taps + columns.inputs) + rows_ahead * row_registers + 12;
    if (config.sliding == 0) return;
    rows_ahead = config.sliding;
    unrolled_products = rows_ahead * taps * config.tile_q * config.vector;
    unrolled_loads = rows_ahead * columns.inputs;
    const std::int64_t streamed = columns.inputs + (problem.pass == Pass::wgrad ? config.tile_q : 0);
    registers = sum_registers * (problem.h.taps * config.tile_q + taps + columns.inputs) +
                rows_ahead * streamed * ceil_div(std::int64_t{config.vector} * bytes, 4) + 24;
  }

  std::int64_t blocks(const Problem& problem, const DepthwiseConfig& config) const {
    return slices * (problem.pass == Pass::wgrad ? problem.d.taps * config.parts : ceil_div(tiles, config.tiles));
  }
};

std::optional<std::string> find_depthwise_obstacle(const Problem& problem) {
  if (problem.groups != problem.c || problem.k != problem.c) return "takes only depthwise layers: groups = c = k";
  if (problem.layout != Layout::nhwc) return "takes only nhwc";
  if (problem.depth() > 1024 || problem.w.taps > 51) return "takes filters of up to 1024 taps and 51 columns";
  return find_thread_walk_obstacle(problem);
}

bool can_slide(const Problem& problem) {
  return !problem.is_3d() && problem.h.stride == 1 && problem.w.stride == 1 && problem.h.taps > 1;
}

std::optional<KernelLayout> lay_out_depthwise(const Problem& problem, const Device& device,
                                              const DepthwiseConfig& config) {
  const int bytes = element_bytes(problem.dtype);
  if (!std::has_single_bit(static_cast<unsigned>(config.vector)) || config.vector * bytes > 16 ||
      problem.c % (std::int64_t{config.vector} * config.lanes) != 0 || config.lanes * config.tiles > 256 ||
      config.parts > PartsJoin::most_parts(problem) || (config.rolled != 0 && problem.pass == Pass::wgrad) ||
      (config.sliding != 0 ? !can_slide(problem) || config.rolled != 0 : config.tile_p > 8)) {
    return std::nullopt;
  }
  const ThreadWork work(problem, config);
  const bool sums_filters = problem.pass == Pass::wgrad;
  const auto shared_bytes =
      (sums_filters ? problem.w.taps * config.lanes * config.tiles : problem.depth() * (config.lanes + 1)) *
      config.vector * std::max(bytes, 4);
  // The unrolled code must stay within reach of the instruction cache.
  const bool is_small = work.unrolled_products <= 3000 && work.unrolled_loads <= 1024 &&
                        problem.depth() * config.vector <= 64L * config.tiles;
  if (!is_small || work.registers > 230 || shared_bytes > device.block_shared_bytes ||
      round_up(work.tiles, config.tiles) * work.slices >= std::int64_t{1} << 31) {
    return std::nullopt;
  }
  return KernelLayout{
      {.grid = static_cast<unsigned>(work.blocks(problem, config)),
       .threads = config.lanes * config.tiles,
       .shared_bytes = static_cast<int>(shared_bytes)},
      {{"gap_p", work.rows.gap}, {"gap_q", work.columns.gap}, {"rows_ahead", config.rolled != 0 ? 0 : work.rows_ahead}},
      {work.rows.tiles, work.columns.tiles},
      config.parts};
}

/// Clocks on one multiprocessor: issuing instructions, the L1's traffic, the memory's, and the latency of each wave.
double depthwise_clocks(const Problem& problem, const Device& device, const DepthwiseConfig& config) {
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
  const double fetches = static_cast<double>(work.rows.inputs) / static_cast<double>(work.rows_ahead);
  if (config.sliding != 0) {
    // Its loads overlap its arithmetic. A forward band also multiplies the rows that it shares with its neighbours.
    const std::int64_t shared_rows = sums_filters ? 0 : std::min(problem.h.taps - 1, problem.h.size - config.tile_p);
    const double busy = issuing * (1.1 + static_cast<double>(std::max<std::int64_t>(shared_rows, 0)) / config.tile_p);
    const double waiting = waves * patches * 900 * (fetches + 1);
    return std::max({busy, caching, streaming, waiting}) + 0.1 * (busy + caching) + 0.02 * waiting +
           0.1 * static_cast<double>(work.unrolled_products) + PartsJoin::clocks(problem, device, config.parts);
  }
  const double waiting = waves * patches * 900 * std::sqrt(fetches);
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
void add_sliding_configs(std::vector<Estimated<DepthwiseConfig>>& all, const Problem& problem, const Device& device,
                         int vector) {
  const auto extent = counted_shape(problem).extent;
  for (const int tile_q : even_tiles(extent[2], {2, 4, 7})) {
    std::vector<Estimated<DepthwiseConfig>> bands;
    for (const int tile_p : even_tiles(extent[1], {8, 14, 20, 32, 64, 128})) {
      for (const int sliding : {1, 2, 4}) {
        const auto blocks = block_variations(
            problem, device, {.vector = vector, .tile_p = tile_p, .tile_q = tile_q, .sliding = sliding});
        add_spread_out(bands, blocks, 0.2);
      }
    }
    add_spread_out(all, std::move(bands));
  }
}

std::vector<Estimated<DepthwiseConfig>> estimate_depthwise_configs(const Problem& problem, const Device& device) {
  const auto extent = counted_shape(problem).extent;
  std::vector<Estimated<DepthwiseConfig>> all;
  for (const int vector : {1, 2, 4, 8}) {
    if (can_slide(problem)) add_sliding_configs(all, problem, device, vector);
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

}  // namespace

std::unique_ptr<KernelFamily> make_depthwise_family(const Device& device, Compiler& compiler) {
  const PointerKernels<DepthwiseConfig> kernels{.name = "depthwise",
                                                .revision = 1,
                                                .first_round_sizes = {3, 18, 128},
                                                .find_obstacle = find_depthwise_obstacle,
                                                .lay_out = lay_out_depthwise,
                                                .clocks = depthwise_clocks,
                                                .estimate = estimate_depthwise_configs,
                                                .judges_pass_and_rank = true,
                                                .is_unproven = [](const Problem&, const DepthwiseConfig& config) {
                                                  return config.rolled != 0 || config.sliding != 0;
                                                }};
  return std::make_unique<PointerFamily<DepthwiseConfig>>(kernels, device, compiler);
}

}  // namespace convtune
