#include "kernels/tiled/tiled.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/pointer_family.hpp"

namespace convtune {
namespace {

struct TiledConfig {
  int tile_m = 0;  ///< output pixels, or in a weight gradient, elements of a filter
  int tile_n = 0;  ///< output channels
  int tile_k = 0;  ///< products of one sum in a step
  int warps_m = 0;
  int warps_n = 0;
  int stages = 0;
  int parts = 1;  ///< into which a weight gradient's pixels are divided
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = TiledConfig;
    return std::to_array<Setting<Self>>({{"tile_m", &Self::tile_m, 32, 256},
                                         {"tile_n", &Self::tile_n, 8, 128},
                                         {"tile_k", &Self::tile_k, 4, 128},
                                         {"warps_m", &Self::warps_m, 1, 8},
                                         {"warps_n", &Self::warps_n, 1, 4},
                                         {"stages", &Self::stages, 2, 4},
                                         {"parts", &Self::parts, 1, PartsJoin::kMostParts, true},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

struct BlockShape {
  int tile_m;
  int tile_n;
  int warps_m;
  int warps_n;
};

constexpr auto kBlockShapes = std::to_array<BlockShape>({{128, 128, 2, 4},
                                                         {256, 64, 4, 2},
                                                         {128, 64, 2, 2},
                                                         {128, 64, 4, 2},
                                                         {64, 128, 2, 4},
                                                         {64, 64, 2, 2},
                                                         {256, 32, 8, 1},
                                                         {128, 32, 4, 1},
                                                         {64, 32, 2, 2},
                                                         {32, 64, 1, 4},
                                                         {32, 32, 2, 2},
                                                         {128, 16, 4, 1},
                                                         {64, 16, 4, 1},
                                                         {256, 8, 8, 1},
                                                         {128, 8, 4, 1}});

/// A weight gradient has its filters' elements down the tile, so that few filters waste little of it.
ProductShape tiled_product(const Problem& problem) {
  ProductShape product = product_shape(problem);
  if (problem.pass == Pass::wgrad) std::swap(product.rows, product.columns);
  return product;
}

/// How one operand is loaded, as in operands.cuh.
struct TiledOperand {
  bool is_along_depth;
  int piece;  ///< elements in one load

  TiledOperand(const Problem& problem, bool along_depth, std::int64_t run)
      : is_along_depth(along_depth), piece(static_cast<int>(std::gcd(run, 16 / element_bytes(problem.dtype)))) {}

  int stage_bytes(int rows, int tile_k, int bytes) const {
    return is_along_depth ? rows * (tile_k * bytes + 16) : tile_k * (rows + 8) * bytes;
  }
};

std::int64_t known_positions(const Problem& problem, const TiledConfig& config) {
  return config.any_size == 0 ? counted_shape(problem).positions() : 1;
}

TiledOperand tiled_input(const Problem& problem, const TiledConfig& config) {
  const bool is_last = problem.layout == Layout::nhwc;
  const std::int64_t pixels_run = problem.is_pointwise() ? known_positions(problem, config) : 1;
  return {problem, is_last != (problem.pass == Pass::wgrad),
          is_last ? problem.input_channels() / problem.groups : pixels_run};
}

TiledOperand tiled_filter(const Problem& problem, const TiledConfig& config) {
  const bool is_last = problem.layout == Layout::nhwc;
  if (problem.pass == Pass::fwd) return {problem, true, problem.depth()};
  if (problem.pass == Pass::wgrad)
    return {problem, !is_last, is_last ? problem.group_k() : known_positions(problem, config)};
  return {problem, false, is_last || problem.depth() == problem.group_c() ? problem.group_c() : 1};
}

std::int64_t tile_count(const Problem& problem, const TiledConfig& config) {
  const ProductShape product = tiled_product(problem);
  return ceil_div(product.rows, config.tile_m) * problem.groups * ceil_div(product.columns, config.tile_n) *
         product.phases * config.parts;
}

/// Clocks on one multiprocessor, from rough rates that hold from Ampere on.
double tiled_clocks(const Problem& problem, const Device& device, const TiledConfig& config) {
  constexpr std::array products_per_clock{1200.0, 1200.0, 500.0, 110.0, 50.0, 2400.0, 2400.0};
  const int bytes = element_bytes(problem.dtype);
  const double arithmetic =
      config.tile_m * config.tile_n / products_per_clock.at(static_cast<std::size_t>(problem.dtype));
  const double loading = config.tile_m / 8.0 / tiled_input(problem, config).piece +
                         config.tile_n / 8.0 / tiled_filter(problem, config).piece;
  const double fragments = (config.tile_m * config.warps_n + config.tile_n * config.warps_m) * bytes / 256.0;
  const double step = config.tile_k * (arithmetic + loading + fragments) + 30;
  const double waves = std::ceil(static_cast<double>(tile_count(problem, config)) / device.multiprocessors);
  // A multiprocessor with few blocks has nothing to hide the memory's latency behind.
  const double latency = 700.0 / (config.stages - 1) / std::min(waves, 3.0);
  const double steps = std::ceil(static_cast<double>(tiled_product(problem).depth()) / config.tile_k / config.parts);
  return waves * (steps * (std::max(step, latency) + latency / 8) + 200) +
         PartsJoin::clocks(problem, device, config.parts);
}

/// After how many steps the tensor cores' sums are set aside; 0 for never.
int steps_of_a_sum(const Problem& problem, const TiledConfig& config) {
  if (problem.dtype == DataType::fp8) return problem.depth() > kLongestFp8Sum ? kLongestFp8Sum / config.tile_k : 0;
  const bool is_long = problem.pass == Pass::wgrad || tiled_product(problem).depth() > 1 << 16;
  return is_long && has_tensor_core_type(problem) && problem.dtype != DataType::int8 ? 64 : 0;
}

std::optional<KernelLayout> lay_out_tiled(const Problem& problem, const Device& device, const TiledConfig& config) {
  const int bytes = element_bytes(problem.dtype);
  const int threads = 32 * config.warps_m * config.warps_n;
  const int sum_registers = config.tile_m * config.tile_n / threads * (bytes == 8 ? 2 : 1);
  const TiledOperand input = tiled_input(problem, config);
  const TiledOperand filter = tiled_filter(problem, config);
  const int pieces_per_thread = config.tile_m * config.tile_k / input.piece / threads;  // the loop is unrolled
  const bool in_powers_of_two =
      std::has_single_bit(static_cast<unsigned>(config.tile_m * config.tile_n * config.tile_k * threads));
  const int position_bytes = problem.is_3d() ? 32 : 16;
  const int shared_bytes =
      config.tile_m * position_bytes + config.stages * (input.stage_bytes(config.tile_m, config.tile_k, bytes) +
                                                        filter.stage_bytes(config.tile_n, config.tile_k, bytes));
  const bool is_valid = in_powers_of_two && config.tile_m >= 16 * config.warps_m &&
                        config.tile_n >= 8 * config.warps_n && config.tile_k * bytes >= 32 && pieces_per_thread <= 32 &&
                        threads <= 256 && sum_registers <= 64 && shared_bytes <= device.block_shared_bytes &&
                        config.parts <= PartsJoin::most_parts(problem);
  if (!is_valid) return std::nullopt;
  const std::int64_t tiles = tile_count(problem, config);
  const std::int64_t rows = ceil_div(tiles, std::int64_t{1} << 30);  // a grid's row holds under 2^31 blocks
  const dim3 grid(static_cast<unsigned>(ceil_div(tiles, rows)), static_cast<unsigned>(rows));
  return KernelLayout{.launch = {.grid = grid, .threads = threads, .shared_bytes = shared_bytes},
                      .constants = {{"shared_bytes", shared_bytes},
                                    {"steps_of_a_sum", steps_of_a_sum(problem, config)},
                                    {"input_along_depth", input.is_along_depth},
                                    {"filter_along_depth", filter.is_along_depth}},
                      .parts = config.parts};
}

std::vector<Estimated<TiledConfig>> estimate_tiled_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<TiledConfig>> all;
  for (const auto& [tile_m, tile_n, warps_m, warps_n] : kBlockShapes) {
    for (const int row_bytes : {32, 64, 128}) {
      const int tile_k = row_bytes / element_bytes(problem.dtype);
      const std::int64_t steps = ceil_div(tiled_product(problem).depth(), tile_k);
      const int stages = static_cast<int>(std::clamp<std::int64_t>(steps, 2, row_bytes == 128 ? 3 : 4));
      TiledConfig config{tile_m, tile_n, tile_k, warps_m, warps_n, stages};
      // Enough for three blocks on each multiprocessor, of a few steps at least.
      const std::int64_t parts =
          std::min(std::int64_t{3} * device.multiprocessors / tile_count(problem, config), steps / 4);
      config.parts = static_cast<int>(std::clamp<std::int64_t>(parts, 1, PartsJoin::most_parts(problem)));
      if (lay_out_tiled(problem, device, config)) all.push_back({tiled_clocks(problem, device, config), config});
    }
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_tiled_family(const Device& device, Compiler& compiler) {
  const auto no_obstacle = [](const Problem& /*any*/) { return std::optional<std::string>(); };
  const PointerKernels<TiledConfig> kernels{.name = "tiled",
                                            .revision = 1,
                                            .first_round_sizes = {1, 3, 64},
                                            .find_obstacle = no_obstacle,
                                            .lay_out = lay_out_tiled,
                                            .clocks = tiled_clocks,
                                            .estimate = estimate_tiled_configs,
                                            .carries_wide_types = true,
                                            .judges_pass_and_rank = true,
                                            .takes_eight_bits = true};
  return std::make_unique<PointerFamily<TiledConfig>>(kernels, device, compiler);
}

}  // namespace convtune
