#pragma once

#include "kernels/pointer_family.hpp"
#include "kernels/thread_walk.hpp"

namespace convtune {

struct DepthwiseConfig {
  static constexpr int kTallestBand = 128;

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
                                         {"tile_p", &Self::tile_p, 1, kTallestBand},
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

  ThreadWork(const Problem& problem, const DepthwiseConfig& config);

  std::int64_t blocks(const Problem& problem, const DepthwiseConfig& config) const {
    return slices * (problem.pass == Pass::wgrad ? problem.d.taps * config.parts : ceil_div(tiles, config.tiles));
  }
};

std::optional<std::string> find_depthwise_obstacle(const Problem& problem);

bool can_slide(const Problem& problem);

std::optional<KernelLayout> lay_out_depthwise(const Problem& problem, const Device& device,
                                              const DepthwiseConfig& config);

}  // namespace convtune
