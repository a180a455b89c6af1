#pragma once

#include "kernels/pointer_family.hpp"

namespace convtune {

struct NarrowConfig {
  int tile_p = 0;   ///< rows of `y`
  int tile_q = 0;   ///< its columns, a multiple of 8
  int tile_k = 0;   ///< filters of one bundle. A block with several bundles has all their filters
  int bundles = 0;  ///< of a block, each with warps of its own
  int warps_m = 0;  ///< along a filter's elements
  int warps_p = 0;  ///< along a tile's pixels
  int stages = 0;
  int parts = 1;  ///< blocks that divide the tiles
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = NarrowConfig;
    return std::to_array<Setting<Self>>({{"tile_p", &Self::tile_p, 1, 32},
                                         {"tile_q", &Self::tile_q, 8, 256},
                                         {"tile_k", &Self::tile_k, 1, 128},
                                         {"bundles", &Self::bundles, 1, 16},
                                         {"warps_m", &Self::warps_m, 1, 16},
                                         {"warps_p", &Self::warps_p, 1, 16},
                                         {"stages", &Self::stages, 2, 6},
                                         {"parts", &Self::parts, 1, PartsJoin::kMostParts, true},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

/// The groups of one bundle.
std::int64_t joined_groups(const Problem& problem);

/// One operand's share of a stage, as boxes.cuh describes it.
struct NarrowBox {
  std::int64_t channels;
  std::int64_t piece;  ///< elements of one copy
  std::int64_t pixel_bytes;
  std::int64_t rows;  ///< of one plane
  std::int64_t cells;
  std::int64_t row_bytes;
  std::int64_t copies;
  bool uses_ldmatrix;
  bool has_whole_rows = false;
  std::int64_t lead = 0;  ///< elements from a whole row's first piece to the tile's first window
};

struct NarrowWork {
  NarrowBox x, y;
  std::int64_t warps;
  std::int64_t fragments, column_blocks;  ///< of a warp's accumulators: 16 rows and 8 columns each
  std::int64_t step_pixels, steps;        ///< the latter of a tile
  std::int64_t stage_bytes, table_pitch, shared_bytes;
  std::int64_t blocks;  ///< that a multiprocessor holds
  std::int64_t tiles, slices;
  bool is_valid;  ///< with enough parts

  NarrowWork(const Problem& problem, const Device& device, const NarrowConfig& config);

  /// The fewest parts that keep the sums accurate.
  std::int64_t least_parts(const NarrowConfig& config) const;
};

std::optional<KernelLayout> lay_out_narrow(const Problem& problem, const Device& device, const NarrowConfig& config);

}  // namespace convtune
