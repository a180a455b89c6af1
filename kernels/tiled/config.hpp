#pragma once

#include <array>

#include "core/device.hpp"
#include "core/problem.hpp"
#include "kernels/ranking.hpp"

namespace convtune {

struct TiledConfig {
  int tile_m = 0;  ///< output pixels
  int tile_n = 0;  ///< output channels
  int tile_k = 0;  ///< columns of the unrolled input in one step
  int warps_m = 0;
  int warps_n = 0;
  int stages = 0;

  static constexpr auto settings() {
    using Self = TiledConfig;
    return std::to_array<Setting<Self>>({{"tile_m", &Self::tile_m, 32, 256},
                                         {"tile_n", &Self::tile_n, 8, 128},
                                         {"tile_k", &Self::tile_k, 4, 64},
                                         {"warps_m", &Self::warps_m, 1, 8},
                                         {"warps_n", &Self::warps_n, 1, 4},
                                         {"stages", &Self::stages, 2, 4}});
  }
};

int shared_bytes(const Problem& problem, const TiledConfig& config);

std::int64_t tile_count(const Problem& problem, const TiledConfig& config);

/// Whether the kernel can be built this way, and fits the device.
bool is_valid(const Problem& problem, const Device& device, const TiledConfig& config);

/// Every valid configuration worth compiling. No problem has none.
std::vector<Estimated<TiledConfig>> estimate_tiled_configs(const Problem& problem, const Device& device);

}  // namespace convtune
