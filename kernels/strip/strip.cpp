#include "kernels/strip/strip.hpp"

#include <bit>
#include <cmath>

#include "kernels/pointer_family.hpp"
#include "kernels/thread_walk.hpp"

namespace convtune {
namespace {

struct StripConfig {
  int tile_p = 0;    ///< output rows of one thread, of each phase
  int tile_q = 0;    ///< its output columns
  int tiles = 0;     ///< threads of a block along the pixels: a power of two
  int channels = 0;  ///< threads of a block along the channels
  int parts = 1;     ///< blocks that divide a weight gradient's tiles
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = StripConfig;
    return std::to_array<Setting<Self>>({{"tile_p", &Self::tile_p, 1, 8},
                                         {"tile_q", &Self::tile_q, 1, 16},
                                         {"tiles", &Self::tiles, 1, 256},
                                         {"channels", &Self::channels, 1, 256},
                                         {"parts", &Self::parts, 1, PartsJoin::kMostParts, true},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

/// For one tile and one plane of the filter.
struct StripWork {
  ThreadWalk rows;
  ThreadWalk columns;
  int threads;
  std::int64_t taps, products;
  std::int64_t output_width;
  std::int64_t rows_ahead, registers;
  std::int64_t tiles;  ///< of one channel
  std::int64_t slices, blocks;

  StripWork(const Problem& problem, const StripConfig& config)
      : rows(problem, problem.h, config.tile_p),
        columns(problem, problem.w, config.tile_q),
        threads(config.tiles * config.channels),
        taps(problem.h.taps * problem.w.taps),
        products(taps * config.tile_p * config.tile_q),
        output_width(problem.pass == Pass::dgrad ? problem.w.size : problem.q()),
        rows_ahead(std::clamp<std::int64_t>(64 / columns.inputs, 1, rows.inputs)),
        registers((element_bytes(problem.dtype) == 8 ? 2 : 1) *
                      (rows.outputs * columns.outputs + taps + rows_ahead * columns.inputs) +
                  16),
        tiles(problem.n * (problem.pass == Pass::dgrad ? problem.d.size : problem.d.output()) * rows.tiles *
              columns.tiles),
        slices(ceil_div(problem.c, config.channels)),
        blocks(slices * (problem.pass == Pass::wgrad ? problem.d.taps * config.parts : ceil_div(tiles, config.tiles))) {
  }

  /// That a multiprocessor has the registers for.
  std::int64_t resident_blocks() const {
    return std::clamp(4 * std::min(512 / registers, 16L) * 32 / threads, 1L, 32L);
  }
};

std::optional<std::string> find_strip_obstacle(const Problem& problem) {
  if (problem.groups != problem.c || problem.k != problem.c) return "takes only depthwise layers: groups = c = k";
  if (problem.h.taps * problem.w.taps > 81) return "takes up to 81 taps in a plane";
  if (problem.layout != Layout::nchw) return "takes only nchw";
  return find_thread_walk_obstacle(problem);
}

std::optional<KernelLayout> lay_out_strip(const Problem& problem, const Device& /*device*/, const StripConfig& config) {
  const StripWork work(problem, config);
  // All loops are unrolled, and must compile quickly.
  const bool is_small =
      work.products <= 1600 && work.columns.inputs <= 96 && work.rows.inputs * work.columns.inputs <= 256;
  if (!std::has_single_bit(static_cast<unsigned>(config.tiles)) || work.threads % 32 != 0 || work.threads > 256 ||
      !is_small || work.registers > 230 || config.parts > PartsJoin::most_parts(problem) ||
      std::max(work.blocks, work.tiles + 256L * config.parts) >= std::int64_t{1} << 31) {
    return std::nullopt;
  }
  const std::int64_t warp_sums =
      problem.pass == Pass::wgrad ? work.taps * work.threads / std::min(config.tiles, 32) : 0;
  const std::int64_t shared_bytes = warp_sums * std::max(element_bytes(problem.dtype), 4);
  if (shared_bytes > 48 << 10) return std::nullopt;
  return KernelLayout{{.grid = static_cast<unsigned>(work.blocks),
                       .threads = work.threads,
                       .shared_bytes = static_cast<int>(shared_bytes)},
                      {{"gap_p", work.rows.gap},
                       {"gap_q", work.columns.gap},
                       {"rows_ahead", work.rows_ahead},
                       {"output_width", config.any_size != 0 ? 0 : work.output_width}},
                      {work.rows.tiles, work.columns.tiles},
                      config.parts};
}

/// Clocks on one multiprocessor: issuing instructions, the L1's traffic, the memory's, and the latency of each wave.
double strip_clocks(const Problem& problem, const Device& device, const StripConfig& config) {
  const StripWork work(problem, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const int bytes = element_bytes(problem.dtype);
  const bool sums_filters = problem.pass == Pass::wgrad;
  const double patches = real(sums_filters ? ceil_div(work.tiles, std::int64_t{config.tiles} * config.parts)
                                           : tap_walk(problem, problem.d).most_taps());
  const auto piece = [&](std::int64_t step, std::int64_t width) {
    return problem.w.dilation > 1 ? 1 : std::gcd(std::gcd(step, width), 16 / bytes);
  };
  // Of one access by a warp, whose lanes are `step` elements apart, and go on in other rows.
  const auto lines = [&](std::int64_t step, std::int64_t rows) {
    const double across = std::min(real(work.columns.tiles), 32.0);
    const double row_lines = across * real(step * bytes) / 128;
    return std::min(32 / across * std::min(row_lines + 0.75, real(rows) * row_lines) + 0.5, 32.0);
  };
  const std::int64_t input_step = std::int64_t{config.tile_q} * tap_walk(problem, problem.w).input_stride();
  const std::int64_t input_piece = piece(input_step, problem.pass == Pass::dgrad ? problem.q() : problem.w.size);
  const std::int64_t output_piece = piece(work.columns.outputs, work.output_width);
  const double loads = patches * real(work.rows.inputs * (ceil_div(work.columns.inputs - 1, input_piece) + 1));
  const double outputs = (sums_filters ? patches : 1) * real(work.rows.outputs * work.columns.outputs);
  const double stores = outputs / real(output_piece);
  const double conversions = bytes == 2 ? patches * real(work.rows.inputs * work.columns.inputs) + outputs / 2 : 0;
  const double taps = real(work.taps) * (sums_filters ? 12 : 2 * patches);
  const double instructions = patches * (real(work.products) + 70) + 3 * (loads + stores) + conversions + taps;

  const double blocks = real(ceil_div(work.blocks, device.multiprocessors));
  const double warps = blocks * work.threads / 32;
  const double issuing = std::ceil(warps / 4) * instructions;
  // The L1 does not merge stores, so a sector that takes several costs the L2 as many.
  const double store_cost = sums_filters ? 1 : 3;
  const double caching = warps * (loads * lines(input_step, work.rows.inputs) + taps / 2 +
                                  stores * lines(work.columns.outputs, work.rows.outputs) * store_cost);
  const double streaming = problem.traffic_bytes() / (13.0 * device.multiprocessors);
  const double waiting = std::ceil(blocks / real(work.resident_blocks())) * patches * 1200 *
                         std::sqrt(real(work.rows.inputs) / real(work.rows_ahead));
  return std::max({issuing, caching, streaming, waiting}) + 0.3 * (issuing + caching + waiting) +
         PartsJoin::clocks(problem, device, config.parts);
}

/// The best block of so many threads, for one thread's tile. A weight gradient has one part, or fills one wave.
std::optional<Estimated<StripConfig>> best_strip_block(const Problem& problem, const Device& device, StripConfig config,
                                                       int threads) {
  std::optional<Estimated<StripConfig>> best;
  for (config.tiles = threads; config.tiles >= 1; config.tiles /= 2) {
    config.channels = threads / config.tiles;
    const StripWork work(problem, config);
    const std::int64_t wave = work.resident_blocks() * device.multiprocessors / (work.slices * problem.d.taps);
    for (const std::int64_t parts : {1L, std::min(wave, ceil_div(work.tiles, config.tiles))}) {
      config.parts = static_cast<int>(std::clamp<std::int64_t>(parts, 1, PartsJoin::most_parts(problem)));
      if (!lay_out_strip(problem, device, config)) continue;
      // The model does not see that a warp of several channels reads several places.
      const double cost = strip_clocks(problem, device, config) * (1 + 1.0 / config.tiles);
      if (!best || cost < best->cost) best = {cost, config};
    }
  }
  return best;
}

std::vector<Estimated<StripConfig>> estimate_strip_configs(const Problem& problem, const Device& device) {
  const auto extent = counted_shape(problem).extent;
  std::vector<Estimated<StripConfig>> all;
  for (const int tile_p : even_tiles(extent[1], {1, 2, 4, 6, 8})) {
    for (const int tile_q : {1, 2, 4, 7, 8, 16}) {
      if (tile_q >= 2 * extent[2]) continue;
      std::vector<Estimated<StripConfig>> variations;
      for (const int threads : {128, 256}) {
        if (const auto best = best_strip_block(problem, device, {tile_p, tile_q}, threads)) variations.push_back(*best);
      }
      add_spread_out(all, std::move(variations));
    }
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_strip_family(const Device& device, Compiler& compiler) {
  const PointerKernels<StripConfig> kernels{.name = "strip",
                                            .revision = 1,
                                            .first_round_sizes = {3, 10, 60},
                                            .find_obstacle = find_strip_obstacle,
                                            .lay_out = lay_out_strip,
                                            .clocks = strip_clocks,
                                            .estimate = estimate_strip_configs,
                                            .judges_pass_and_rank = true};
  return std::make_unique<PointerFamily<StripConfig>>(kernels, device, compiler);
}

}  // namespace convtune
