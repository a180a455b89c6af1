#include "kernels/tiled/tiled.hpp"

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/pointer_family.hpp"

namespace convtune {
namespace {

struct TiledConfig {
  int tile_m = 0;  ///< output pixels
  int tile_n = 0;  ///< output channels
  int tile_k = 0;  ///< columns of the unrolled input in one step
  int warps_m = 0;
  int warps_n = 0;
  int stages = 0;
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = TiledConfig;
    return std::to_array<Setting<Self>>({{"tile_m", &Self::tile_m, 32, 256},
                                         {"tile_n", &Self::tile_n, 8, 128},
                                         {"tile_k", &Self::tile_k, 4, 64},
                                         {"warps_m", &Self::warps_m, 1, 8},
                                         {"warps_n", &Self::warps_n, 1, 4},
                                         {"stages", &Self::stages, 2, 4},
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

/// Elements that one load moves, as loader.cuh chooses them.
int widest_piece(const Problem& problem, std::int64_t run) {
  return static_cast<int>(std::gcd(run, 16 / element_bytes(problem.dtype)));
}

int input_piece(const Problem& problem, const TiledConfig& config) {
  if (problem.layout == Layout::nhwc) return widest_piece(problem, problem.group_c());
  return problem.is_pointwise() && config.any_size == 0 ? widest_piece(problem, problem.p() * problem.q()) : 1;
}

std::int64_t tile_count(const Problem& problem, const TiledConfig& config) {
  return ceil_div(problem.pixels(), config.tile_m) * problem.groups * ceil_div(problem.group_k(), config.tile_n);
}

/// Clocks on one multiprocessor, from rough rates that hold from Ampere on.
double tiled_clocks(const Problem& problem, const Device& device, const TiledConfig& config) {
  constexpr std::array products_per_clock{1200.0, 1200.0, 500.0, 110.0, 50.0};
  const int bytes = element_bytes(problem.dtype);
  const double arithmetic =
      config.tile_m * config.tile_n / products_per_clock.at(static_cast<std::size_t>(problem.dtype));
  const double loading =
      config.tile_m / 8.0 / input_piece(problem, config) + config.tile_n / 8.0 / widest_piece(problem, problem.depth());
  const double fragments = (config.tile_m * config.warps_n + config.tile_n * config.warps_m) * bytes / 256.0;
  const double step = config.tile_k * (arithmetic + loading + fragments) + 30;
  const double waves = std::ceil(static_cast<double>(tile_count(problem, config)) / device.multiprocessors);
  // A multiprocessor with few blocks has nothing to hide the memory's latency behind.
  const double latency = 700.0 / (config.stages - 1) / std::min(waves, 3.0);
  const double steps = std::ceil(static_cast<double>(problem.depth()) / config.tile_k);
  return waves * (steps * (std::max(step, latency) + latency / 8) + 200);
}

int tiled_shared_bytes(const Problem& problem, const TiledConfig& config) {
  const int bytes = element_bytes(problem.dtype);
  const int depth_pitch = config.tile_k * bytes + 16;
  const int input =
      problem.layout == Layout::nhwc ? config.tile_m * depth_pitch : config.tile_k * (config.tile_m + 8) * bytes;
  constexpr int corner_bytes = 16;
  return config.stages * (input + config.tile_n * depth_pitch) + config.tile_m * corner_bytes;
}

std::optional<KernelLayout> lay_out_tiled(const Problem& problem, const Device& device, const TiledConfig& config) {
  const int bytes = element_bytes(problem.dtype);
  const int threads = 32 * config.warps_m * config.warps_n;
  const int sum_registers = config.tile_m * config.tile_n / threads * (bytes == 8 ? 2 : 1);
  const int pieces_per_thread =
      config.tile_m * config.tile_k / input_piece(problem, config) / threads;  // the loop is unrolled
  const bool in_powers_of_two =
      std::has_single_bit(static_cast<unsigned>(config.tile_m * config.tile_n * config.tile_k * threads));
  const int shared_bytes = tiled_shared_bytes(problem, config);
  const bool is_valid = in_powers_of_two && config.tile_m >= 16 * config.warps_m &&
                        config.tile_n >= 8 * config.warps_n && config.tile_k * bytes >= 32 && pieces_per_thread <= 32 &&
                        threads <= 256 && sum_registers <= 64 && shared_bytes <= device.block_shared_bytes;
  if (!is_valid) return std::nullopt;
  const std::int64_t tiles = tile_count(problem, config);
  const std::int64_t rows = ceil_div(tiles, std::int64_t{1} << 30);  // a grid's row holds under 2^31 blocks
  const dim3 grid(static_cast<unsigned>(ceil_div(tiles, rows)), static_cast<unsigned>(rows));
  return KernelLayout{{.grid = grid, .threads = threads, .shared_bytes = shared_bytes},
                      {{"shared_bytes", shared_bytes}}};
}

std::vector<Estimated<TiledConfig>> estimate_tiled_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<TiledConfig>> all;
  for (const auto& [tile_m, tile_n, warps_m, warps_n] : kBlockShapes) {
    for (const int row_bytes : {32, 64, 128}) {
      const int tile_k = row_bytes / element_bytes(problem.dtype);
      const int stages =
          static_cast<int>(std::clamp<std::int64_t>(ceil_div(problem.depth(), tile_k), 2, row_bytes == 128 ? 3 : 4));
      const TiledConfig config{tile_m, tile_n, tile_k, warps_m, warps_n, stages};
      if (lay_out_tiled(problem, device, config)) all.push_back({tiled_clocks(problem, device, config), config});
    }
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_tiled_family(const Device& device, Compiler& compiler) {
  const auto no_obstacle = [](const Problem& /*any*/) { return std::optional<std::string>(); };
  const PointerKernels<TiledConfig> kernels{
      "tiled", 1, {1, 3, 64}, no_obstacle, lay_out_tiled, tiled_clocks, estimate_tiled_configs, nullptr, true};
  return std::make_unique<PointerFamily<TiledConfig>>(kernels, device, compiler);
}

}  // namespace convtune
