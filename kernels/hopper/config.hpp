#pragma once

#include <array>

#include "core/config.hpp"
#include "core/device.hpp"
#include "kernels/arguments.hpp"
#include "kernels/hopper/layout.hpp"
#include "kernels/steps/join_parts.hpp"

namespace convtune {

/// The kernel counts pixels and tiles in 32 bits.
inline constexpr std::int64_t kMaxHopperCount = std::int64_t{1} << 30;

/// In a weight gradient, the pixels are filters, the output channels their elements, and the input channels pixels.
struct HopperConfig {
  int tile_m = 0;      ///< output pixels
  int tile_n = 0;      ///< output channels
  int tile_c = 64;     ///< input channels in one step: 32, 64 or 128 bytes
  int warpgroups = 0;  ///< that multiply
  int stages = 0;
  int blocks = 1;      ///< on one multiprocessor
  int split = 1;       ///< blocks of a cluster that divide one tile's steps
  int pingpong = 0;    ///< two warpgroups take whole tiles in turns, so that one stores while the other multiplies
  int resident = 0;    ///< the filter stays in shared memory from tile to tile
  int multicast = 0;   ///< a pair of blocks loads the filter (1) or the input (2) once for both
  int bulk_store = 0;  ///< TMA writes the output, rather than the threads
  /// If not 0, a tile's pixels, or in a weight gradient a step's, are a rectangle 8 times this wide, whose input is
  /// loaded once for several taps.
  int halo = 0;
  int parts = 1;    ///< clusters that divide a weight gradient's steps, and leave their sums to a second kernel
  int overlap = 1;  ///< dependent launch
  int any_size = 0;

  bool operator==(const HopperConfig&) const = default;

  static constexpr auto settings() {
    using Self = HopperConfig;
    return std::to_array<Setting<Self>>({{"tile_m", &Self::tile_m, 64, 384},
                                         {"tile_n", &Self::tile_n, 16, HopperGpu::kMostMmaColumns},
                                         {"tile_c", &Self::tile_c, 8, 128, true},
                                         {"warpgroups", &Self::warpgroups, 1, 3},
                                         {"stages", &Self::stages, 2, BlockLayout::kMostStages},
                                         {"blocks", &Self::blocks, 1, 4, true},
                                         {"split", &Self::split, 1, HopperGpu::kMostClusterBlocks, true},
                                         {"pingpong", &Self::pingpong, 0, 1, true},
                                         {"resident", &Self::resident, 0, 1, true},
                                         {"multicast", &Self::multicast, 0, 2, true},
                                         {"bulk_store", &Self::bulk_store, 0, 1, true},
                                         {"halo", &Self::halo, 0, 8, true},
                                         {"parts", &Self::parts, 1, PartsJoin::kMostParts, true},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

/// All that follows from a configuration and a problem.
struct HopperLayout {
  HopperWork work;
  BlockLayout block;
  Tiling tiling;           ///< of each image, with a halo, or where its statistics make the tiles start anew in it
  std::int64_t items = 0;  ///< tiles, or pairs of them, to deal to the clusters
  int clusters = 0;
  double block_steps = 0;             ///< for one item, on average
  std::int64_t statistics_parts = 0;  ///< of each mean: one from every team that meets its pixels
};

inline int step_row_bytes(const Problem& problem, const HopperConfig& config) {
  return config.tile_c * element_bytes(problem.dtype);
}

/// Of a gradient's second operand: the widest that TMA swizzles, and that pads a weight gradient's taps no further than
/// to a multiple of 32 channels. 0 in a forward pass.
int box_columns(const Problem& problem, const HopperConfig& config);

/// `problem` is with_tma_channels, here and in ranking.hpp. Nothing if the settings contradict each other, or do not
/// suit the problem or fit the device.
std::optional<HopperLayout> lay_out(const Problem& problem, const Device& device, const HopperConfig& config);

/// `config` with as many stages as fit and can be used, or nothing if it is invalid with any number.
std::optional<HopperConfig> with_most_stages(const Problem& problem, const Device& device, HopperConfig config);

}  // namespace convtune
