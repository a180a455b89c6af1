#include "kernels/stem/stem.hpp"

#include <cmath>
#include <numeric>

#include "kernels/pointer_family.hpp"

namespace convtune {
namespace {

struct StemConfig {
  int tile_p = 0;   ///< output rows
  int tile_q = 0;   ///< output columns
  int tile_k = 0;   ///< output channels of a warp
  int warps_m = 0;  ///< along the pixels
  int warps_n = 0;  ///< along the channels
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = StemConfig;
    return std::to_array<Setting<Self>>({{"tile_p", &Self::tile_p, 1, 32},
                                         {"tile_q", &Self::tile_q, 8, 512},
                                         {"tile_k", &Self::tile_k, 8, 128},
                                         {"warps_m", &Self::warps_m, 1, 8},
                                         {"warps_n", &Self::warps_n, 1, 8},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

constexpr std::int64_t kMaxFilterRegisters = 180;

/// As rows.cuh derives them.
struct StemRuns {
  std::int64_t pixel;  ///< elements of one pixel that lie side by side
  std::int64_t planes;
  std::int64_t piece;  ///< elements of one copy
  std::int64_t lead;   ///< elements from a piece's start to a tile's first window
  bool shifts;
  std::int64_t quads;

  StemRuns(const Problem& problem, bool any_size)
      : pixel(problem.layout == Layout::nhwc ? problem.c : 1), planes(problem.c / pixel * problem.d.taps) {
    const int per_word = 4 / element_bytes(problem.dtype);
    piece = std::gcd(any_size ? 0 : problem.w.size * pixel, 4 * per_word);
    lead = round_up(problem.w.pad * pixel, piece) - problem.w.pad * pixel;
    shifts = problem.w.stride * pixel % per_word != 0;
    quads = planes * problem.h.taps *
            ceil_div((shifts ? 0 : lead % per_word) + problem.w.taps * pixel, std::int64_t{4} * per_word);
  }
};

/// What tile_q and tile_k must be multiples of.
int stem_unit(const Problem& problem) { return problem.layout == Layout::nhwc ? 8 : 16; }

struct StemWork {
  StemRuns runs;
  std::int64_t warps, channels;
  std::int64_t rows, row_pieces, row_bytes;
  std::int64_t table_at, table_pitch, shared_bytes;
  std::int64_t filter_registers, table_rounds;
  std::int64_t blocks;  ///< on one multiprocessor
  std::int64_t tiles, slices, slice_blocks;

  StemWork(const Problem& problem, const Device& device, const StemConfig& config)
      : runs(problem, config.any_size != 0),
        warps(std::int64_t{config.warps_m} * config.warps_n),
        channels(std::int64_t{config.tile_k} * config.warps_n) {
    rows = runs.planes * ((config.tile_p - 1) * problem.h.stride + problem.h.reach());
    row_pieces =
        ceil_div(runs.lead + ((config.tile_q - 1) * problem.w.stride + problem.w.taps) * runs.pixel, runs.piece);
    row_bytes = round_up(row_pieces * runs.piece * element_bytes(problem.dtype), 16);
    // The masked words of a last quad may lie past the last row, and must not be those of the other buffer.
    table_at = 2 * (rows * row_bytes + 16);
    table_pitch = (runs.quads | 1) * 4;  // which puts a fragment's eight filters in different banks
    shared_bytes = table_at + channels * table_pitch * 4;
    filter_registers = runs.quads * config.tile_k / 8;
    table_rounds = ceil_div(channels, warps) * ceil_div(runs.quads, 8);
    const std::int64_t registers = round_up(
        std::max(filter_registers + config.tile_k / 2, 2 * table_rounds) + (problem.epilogue == Epilogue{} ? 36 : 48),
        8);
    blocks = std::min({blocks_that_fit(device, shared_bytes), 4 * (512 / registers) / warps, 32 / warps});
    tiles = output_tiles(problem, config);
    slices = ceil_div(problem.k, channels);
    slice_blocks = std::clamp<std::int64_t>(blocks * device.multiprocessors / slices, 1, tiles);
  }
};

bool is_2d_when_reshaped(const Problem& problem) {
  const auto is_flat = [](const Axis& axis) { return axis == Axis{.size = axis.size}; };
  return (problem.layout == Layout::nhwc && is_flat(problem.d)) || (is_flat(problem.h) && is_flat(problem.w));
}

std::optional<std::string> find_stem_obstacle(const Problem& problem) {
  if (problem.pass != Pass::fwd) return find_pass_or_rank_obstacle(problem);
  if (problem.is_3d() && is_2d_when_reshaped(problem)) return "takes this filter only as the 2-D layer that it is";
  if (!has_tensor_core_type(problem)) return "takes only fp16, bf16 and tf32";
  if (problem.groups > 1 || problem.c >= 8 || problem.k % 8 != 0)
    return "takes only one group of under 8 input channels, with k a multiple of 8";
  if (problem.k % stem_unit(problem) != 0) return "takes nchw only if k is a multiple of 16";
  if (problem.slices.x != 0) return "reads whole rows, so it takes no slice for x";
  if (problem.w.dilation > 1 && problem.w.taps > 1) return "takes no dilation along w";
  if (StemRuns(problem, false).quads > kMaxFilterRegisters) return "eight filters do not fit a warp's registers";
  if (std::max({problem.pixels(), problem.w_elements(),
                (problem.w.size + problem.w.pad + problem.w.pad_end) * problem.c}) >= std::int64_t{1} << 30)
    return "takes up to 2^30 output pixels, and as many elements in a row";
  if (std::max({problem.h.stride, problem.w.stride, problem.h.reach(), problem.d.stride, problem.d.reach()}) > 4096)
    return "takes strides and spans up to 4096";
  return std::nullopt;
}

std::optional<KernelLayout> lay_out_stem(const Problem& problem, const Device& device, const StemConfig& config) {
  const StemWork work(problem, device, config);
  if (config.tile_q % stem_unit(problem) != 0 || config.tile_k % stem_unit(problem) != 0 ||
      problem.k % work.channels != 0 || work.warps > 8 || work.filter_registers > kMaxFilterRegisters ||
      work.table_rounds > 64 || work.blocks == 0) {
    return std::nullopt;
  }
  return KernelLayout{{.grid = static_cast<unsigned>(work.slice_blocks * work.slices),
                       .threads = static_cast<int>(32 * work.warps),
                       .shared_bytes = static_cast<int>(work.shared_bytes)},
                      {{"piece", work.runs.piece},
                       {"lead", work.runs.lead},
                       {"rows", work.rows},
                       {"row_pieces", work.row_pieces},
                       {"row_bytes", work.row_bytes},
                       {"table_at", work.table_at},
                       {"table_pitch", work.table_pitch},
                       {"blocks", work.blocks}},
                      image_tiling(problem, config)};
}

/// Clocks on one multiprocessor.
double stem_clocks(const Problem& problem, const Device& device, const StemConfig& config) {
  const StemWork work(problem, device, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double fragments = std::ceil(config.tile_p * config.tile_q / 16.0 / config.warps_m);  // of a warp, in a tile
  const double products = real(ceil_div(work.runs.quads, 2)) * config.tile_k / 8;
  const double loads = real(work.runs.quads) * (work.runs.shifts ? 4 : 2);
  const double copies = real(work.rows * work.row_pieces) / 32;
  const double busy =
      real(work.warps) * fragments * std::max({1.6 * products, loads, (products + 2 * loads + 40) / 4}) + 12 * copies +
      25 * real(work.warps);
  // A warp writes this many neighbours at once, and less than a cache line costs more.
  const int run = problem.layout == Layout::nhwc ? config.tile_k : stem_unit(problem);
  const double run_bytes = 4.0 * std::gcd(run * element_bytes(problem.dtype) / 4, 16);
  const double moving =
      config.tile_p * config.tile_q * real(work.channels) * element_bytes(problem.dtype) / 13 * (1 + 8 / run_bytes) +
      copies * 16;
  const double alone = std::max(1400.0, fragments * (real(work.runs.quads) * 16 + 4 * products + 100));
  const double resident = std::ceil(real(work.slice_blocks * work.slices) / device.multiprocessors);
  const double filters = resident * real(work.warps) * real(6 * work.table_rounds + work.filter_registers);
  return filters + real(ceil_div(work.tiles, work.slice_blocks)) *
                       (std::max(alone, resident * std::max(busy, moving)) + 0.25 * (alone + resident * busy));
}

std::vector<Estimated<StemConfig>> estimate_stem_configs(const Problem& problem, const Device& device) {
  const int unit = stem_unit(problem);
  std::vector<Estimated<StemConfig>> all;
  for (const int tile_k : {8, 16, 24, 32, 48, 64, 96}) {
    for (int warps_n = 1; warps_n <= 8; ++warps_n) {
      std::vector<Estimated<StemConfig>> variations;
      for (const int units :
           even_tiles(ceil_div(problem.q(), unit), {16 / unit, 32 / unit, 64 / unit, 128 / unit, 256 / unit})) {
        for (const int tile_p : even_tiles(problem.p(), {1, 2, 4, 8})) {
          for (int warps_m = (3 + warps_n) / warps_n; warps_m * warps_n <= 8; ++warps_m) {
            const StemConfig config{tile_p, unit * units, tile_k, warps_m, warps_n};
            if (lay_out_stem(problem, device, config))
              variations.push_back({stem_clocks(problem, device, config), config});
          }
        }
      }
      add_spread_out(all, std::move(variations));
    }
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_stem_family(const Device& device, Compiler& compiler) {
  const PointerKernels<StemConfig> kernels{.name = "stem",
                                           .revision = 1,
                                           .first_round_sizes = {3, 16, 128},
                                           .find_obstacle = find_stem_obstacle,
                                           .lay_out = lay_out_stem,
                                           .clocks = stem_clocks,
                                           .estimate = estimate_stem_configs,
                                           .judges_pass_and_rank = true};
  return std::make_unique<PointerFamily<StemConfig>>(kernels, device, compiler);
}

}  // namespace convtune
