#include "kernels/expand/expand.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/pointer_family.hpp"

namespace convtune {
namespace {

struct ExpandConfig {
  int width = 0;    ///< pixels of one lane
  int tile_k = 0;   ///< filters at a time
  int classes = 0;  ///< warps that divide the filters, and the elements that their stores are aligned to
  int warps = 0;
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = ExpandConfig;
    return std::to_array<Setting<Self>>({{"width", &Self::width, 1, 8},
                                         {"tile_k", &Self::tile_k, 1, 4},
                                         {"classes", &Self::classes, 1, 16},
                                         {"warps", &Self::warps, 1, 16},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

struct ExpandWork {
  std::int64_t positions;
  std::int64_t image_tiles;
  std::int64_t warps;
  std::int64_t blocks;  ///< that a multiprocessor has the registers for

  ExpandWork(const Problem& problem, const ExpandConfig& config)
      : positions(problem.pixels() / problem.n),
        image_tiles(ceil_div(positions + config.classes - 1, 32L * config.width)),
        warps(problem.n * image_tiles * config.classes) {
    const std::int64_t values = (problem.c + (problem.epilogue.residual ? 2L : 1L) * config.tile_k) * config.width;
    const std::int64_t registers = round_up(values * (element_bytes(problem.dtype) == 8 ? 2 : 1) + 48, 8);
    blocks = registers > 255 ? 0 : 512 / registers / ceil_div(config.warps, 4);
  }
};

std::optional<std::string> find_expand_obstacle(const Problem& problem) {
  if (problem.pass != Pass::fwd) return find_pass_or_rank_obstacle(problem);
  if (!problem.is_pointwise() || problem.layout != Layout::nchw) return "takes only plain matrix products in nchw";
  if (problem.groups > 1 || problem.c > 48) return "takes only one group of up to 48 input channels";
  if (problem.pixels() / problem.n >= std::int64_t{1} << 30) return "takes up to 2^30 pixels in an image";
  return std::nullopt;
}

std::optional<KernelLayout> lay_out_expand(const Problem& problem, const Device& /*device*/,
                                           const ExpandConfig& config) {
  const ExpandWork work(problem, config);
  if (!std::has_single_bit(static_cast<unsigned>(config.classes)) || work.blocks == 0 ||
      work.warps + config.warps >= std::int64_t{1} << 31) {
    return std::nullopt;
  }
  return KernelLayout{{.grid = static_cast<unsigned>(ceil_div(work.warps, config.warps)), .threads = 32 * config.warps},
                      {{"blocks", work.blocks}},
                      {1, work.image_tiles}};
}

/// Clocks on one multiprocessor: issuing instructions, the L1's traffic, the memory's, and the latency of each wave.
double expand_clocks(const Problem& problem, const Device& device, const ExpandConfig& config) {
  const ExpandWork work(problem, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const int bytes = element_bytes(problem.dtype);
  const double filters = real(round_up(ceil_div(problem.k, config.classes), config.tile_k));
  const double filter_loads = real(problem.c / std::gcd(problem.c, 16 / bytes));
  const double loads = real(problem.c * config.width);
  const double per_filter =
      loads + filter_loads + (bytes == 2 ? real(problem.c) : 0) + 2 * config.width + 12.0 / config.tile_k;
  const double instructions = filters * per_filter + 2 * loads + 60;
  const double warps = real(ceil_div(work.warps, device.multiprocessors));
  const double issuing = std::ceil(warps / 4) * instructions;
  const double caching = warps * (2 * loads + filters * (2 * filter_loads + 2 * config.width));
  const bool writes_whole_sectors = work.positions * bytes % 32 == 0 || config.classes * bytes >= 32;
  const double streaming =
      problem.traffic_bytes() / (13.0 * device.multiprocessors) * (writes_whole_sectors ? 1 : 1.25);
  const double waiting = std::ceil(warps / real(work.blocks * config.warps)) * (1500 + 2 * instructions);
  return std::max({issuing, caching, streaming, waiting}) + 0.2 * (issuing + caching + waiting);
}

std::vector<Estimated<ExpandConfig>> estimate_expand_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<ExpandConfig>> all;
  for (int classes = 1; classes * element_bytes(problem.dtype) <= 32; classes *= 2) {
    std::vector<Estimated<ExpandConfig>> variations;
    for (const int width : {1, 2, 3, 4, 6, 8}) {
      const int tile_k = *even_tiles(ceil_div(problem.k, classes), {4}).begin();
      const ExpandConfig config{width, tile_k, classes, std::clamp(classes, 4, 8)};
      if (lay_out_expand(problem, device, config))
        variations.push_back({expand_clocks(problem, device, config), config});
    }
    add_spread_out(all, std::move(variations), 0.05);
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_expand_family(const Device& device, Compiler& compiler) {
  const PointerKernels<ExpandConfig> kernels{.name = "expand",
                                             .revision = 1,
                                             .first_round_sizes = {2, 6, 30},
                                             .find_obstacle = find_expand_obstacle,
                                             .lay_out = lay_out_expand,
                                             .clocks = expand_clocks,
                                             .estimate = estimate_expand_configs,
                                             .judges_pass_and_rank = true};
  return std::make_unique<PointerFamily<ExpandConfig>>(kernels, device, compiler);
}

}  // namespace convtune
