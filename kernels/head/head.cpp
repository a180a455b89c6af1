#include "kernels/head/head.hpp"

#include <cmath>

#include "kernels/pointer_family.hpp"

namespace convtune {
namespace {

struct HeadConfig {
  int tile_p = 0;  ///< output rows
  int tile_q = 0;  ///< output columns
  int warps = 0;
  int loads = 0;  ///< of 16 bytes, that a lane makes at once for each of its two pixels
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = HeadConfig;
    return std::to_array<Setting<Self>>({{"tile_p", &Self::tile_p, 1, 64},
                                         {"tile_q", &Self::tile_q, 1, 1024},
                                         {"warps", &Self::warps, 1, 16},
                                         {"loads", &Self::loads, 1, 5},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

/// Each is one tap of one filter, and a lane keeps a sum for every second.
constexpr std::int64_t kMaxHeadColumns = 152;

std::int64_t head_columns(const Problem& problem) { return problem.k * problem.h.taps * problem.w.taps; }

struct HeadWork {
  std::int64_t fragments;  ///< of 16 pixels, under a tile
  std::int64_t chunks;
  std::int64_t filter_bytes;
  std::int64_t sums_at, sums_pitch, shared_bytes;
  std::int64_t registers;
  std::int64_t tiles;

  HeadWork(const Problem& problem, const HeadConfig& config) {
    const std::int64_t columns = head_columns(problem);
    fragments = ceil_div((config.tile_p + problem.h.reach() - 1) * (config.tile_q + problem.w.reach() - 1), 16);
    chunks = ceil_div(problem.c * element_bytes(problem.dtype), std::int64_t{64} * config.loads);
    // Both pitches set what a warp reads or writes at once in different banks.
    filter_bytes = (chunks * config.loads | 1) * 64;
    sums_pitch = fragments * 16 + 4;
    sums_at = round_up(columns, 8) * filter_bytes;
    shared_bytes = sums_at + columns * sums_pitch * 4;
    registers = round_up(std::int64_t{16} * config.loads + round_up(columns, 8) / 2 + 32, 8);
    tiles = output_tiles(problem, config);
  }

  std::int64_t resident_blocks(const Device& device, const HeadConfig& config) const {
    return std::min(blocks_that_fit(device, shared_bytes), 4 * (512 / registers) / config.warps);
  }
};

std::optional<std::string> find_head_obstacle(const Problem& problem) {
  if (!has_tensor_core_type(problem)) return "takes only fp16, bf16 and tf32";
  if (problem.layout != Layout::nhwc) return "takes only nhwc";
  if (problem.groups > 1 || problem.k > 8 || head_columns(problem) > kMaxHeadColumns)
    return "takes only one group of up to 8 output channels, with up to 152 taps between them";
  if (problem.c * element_bytes(problem.dtype) % 16 != 0)
    return "needs a pixel's input channels to fill pieces of 16 bytes";
  if (problem.h.stride > 1 || problem.w.stride > 1) return "takes only stride 1";
  if (problem.pixels() > std::int64_t{1} << 30 || std::max(problem.h.reach(), problem.w.reach()) > 4096)
    return "takes up to 2^30 output pixels, and spans up to 4096";
  return std::nullopt;
}

std::optional<KernelLayout> lay_out_head(const Problem& problem, const Device& device, const HeadConfig& config) {
  const HeadWork work(problem, config);
  if (work.resident_blocks(device, config) == 0) return std::nullopt;
  return KernelLayout{{.grid = static_cast<unsigned>(work.tiles),
                       .threads = 32 * config.warps,
                       .shared_bytes = static_cast<int>(work.shared_bytes)},
                      {{"filter_bytes", work.filter_bytes}, {"sums_at", work.sums_at}, {"sums_pitch", work.sums_pitch}},
                      image_tiling(problem, config)};
}

/// Clocks on one multiprocessor: its blocks' loads, of which the overlap comes from the L2, and each wave's latency.
double head_clocks(const Problem& problem, const Device& device, const HeadConfig& config) {
  const HeadWork work(problem, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double own_bytes = real(problem.c) * element_bytes(problem.dtype) * config.tile_p * config.tile_q;
  const double loaded_bytes = real(work.fragments * work.chunks) * config.loads * 1024 + real(work.sums_at);
  const std::int64_t blocks = ceil_div(work.tiles, device.multiprocessors);
  const double moving =
      real(blocks) * (own_bytes / 20 + loaded_bytes / 40 + real(work.fragments * head_columns(problem)));
  const double waiting = real(ceil_div(blocks, work.resident_blocks(device, config))) *
                         (800 + 700 * real(ceil_div(work.fragments, config.warps) * work.chunks));
  return std::max(moving, waiting) + 0.3 * std::min(moving, waiting);
}

std::vector<Estimated<HeadConfig>> estimate_head_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<HeadConfig>> all;
  for (const int tile_q : even_tiles(problem.q(), {8, 16, 32, 64, 128, 512})) {
    for (const int tile_p : even_tiles(problem.p(), {1, 2, 4, 6, 8, 12, 16, 32})) {
      std::vector<Estimated<HeadConfig>> variations;
      for (const int warps : {4, 8, 12, 16}) {
        for (int loads = 1; loads <= 5; ++loads) {
          const HeadConfig config{tile_p, tile_q, warps, loads};
          if (lay_out_head(problem, device, config))
            variations.push_back({head_clocks(problem, device, config), config});
        }
      }
      add_spread_out(all, std::move(variations));
    }
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_head_family(const Device& device, Compiler& compiler) {
  const PointerKernels<HeadConfig> kernels{.name = "head",
                                           .revision = 1,
                                           .first_round_sizes = {3, 16, 128},
                                           .find_obstacle = find_head_obstacle,
                                           .lay_out = lay_out_head,
                                           .clocks = head_clocks,
                                           .estimate = estimate_head_configs};
  return std::make_unique<PointerFamily<HeadConfig>>(kernels, device, compiler);
}

}  // namespace convtune
