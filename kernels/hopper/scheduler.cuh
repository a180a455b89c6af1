// The scheduler: how the output is cut into tiles, and which tiles and steps a block takes.
//
// Clusters are persistent, and stride over the items with the channels changing fastest, so that those running together
// share their input in the L2. A data gradient's phases change faster still. Under split-K there is a cluster for every
// tile, and its blocks divide the steps. A weight gradient's steps are also divided among `parts` such clusters.
#pragma once
#include "kernels/hopper/block.cuh"

struct Tile {
  int pixel;  ///< the first; in the second block of a pair it may lie past the end
  int group;
  int channel;      ///< the first output channel, among all groups
  int channel_end;  ///< of its group
  u32 image;        ///< where tiles start anew in each, else 0
  u32 row;          ///< counts the tiles down that image, or down the batch
  u32 part;
  Phase phase;
  Coordinates corner;  ///< with a halo, of its first output
};

/// With a row halo, a tile's columns are the same channels under each tap of one row of the filter.
struct FilterRow {
  u32 index;  ///< counting through the filter's planes
  u32 channel;

  __device__ explicit FilterRow(const Tile& tile)
      : index(static_cast<u32>(tile.channel) / (Shape::s * kTapColumns)),
        channel(static_cast<u32>(tile.channel) / Shape::s % kTapColumns) {}
};

/// With a halo, the first output of one of the batch's rectangles. Neighbouring planes go together, since they read the
/// same halos.
__device__ inline Coordinates rectangle_corner(const Sizes& sizes, u32 rectangle) {
  const u32 place = kRank == 3 ? sizes.o.quotient(rectangle) : rectangle;
  Coordinates corner{
      static_cast<Index>(sizes.image_tiles.quotient(place)),
      {static_cast<int>(sizes.tiles_across.remainder(place) * kBlock.tile_width),
       static_cast<int>(sizes.tiles_down.remainder(sizes.tiles_across.quotient(place)) * kBlock.tile_height)}};
  if constexpr (kRank == 3) corner.at[kRank - 1] = sizes.o.remainder(rectangle);
  return corner;
}

struct Steps {
  int first;
  int end;
};

struct Scheduler {
  static constexpr int kGroupTiles = ceil_div(kGroupColumns, Config::tile_n);
  static constexpr u32 kColumns = Shape::groups * kGroupTiles / (kShareInput ? 2 : 1);
  static constexpr u32 kFilterTiles = ceil_div(Shape::group_k, Config::tile_m);  ///< down a weight gradient's group
  /// For each image's statistics. Its last tile runs on into the next image, and writes what that one's tiles write
  /// too.
  static constexpr bool kStartsAnewInEachImage = Epilogue::statistics_by_image;
  static_assert(!kShareInput || kGroupTiles % 2 == 0, "a pair's two tiles must read the same group's input");

  const Sizes& sizes;
  u32 items;
  u32 rank = blockIdx.x % kClusterSize;
  u32 first = blockIdx.x / kClusterSize;
  u32 stride = gridDim.x / kClusterSize;

  /// This block's.
  __device__ Steps steps(u32 item) const {
    if constexpr (kIsWeightGradient) {
      const int all = ceil_div(static_cast<u32>(sizes.pixels), Config::tile_c);
      const int each = ceil_div(all, Config::parts * Config::split);
      const int start = min((tile(item).part * Config::split + rank) * each, all);
      return {start, min(start + each, all)};
    }
    const int all = kHasPhases ? tile(item).phase.all_taps() * kChannelSteps : kSteps;
    if (Config::split == 1) return {0, all};
    return {static_cast<int>(all * rank / Config::split), static_cast<int>(all * (rank + 1) / Config::split)};
  }

  /// Moves `ring` past the stages of an item that another team takes.
  __device__ void skip(u32 item, StageRing& ring) const {
    if constexpr (kStepsVary) {
      ring.advance(steps(item).end - steps(item).first);
    } else {
      ring.advance<kSteps>();
    }
  }

  __device__ Tile tile(u32 item) const {
    // Statistics are summed in the tiles' order, so theirs is fixed. The norms on either side go forwards.
    item = kWork.has_statistics ? items - 1 - item : kIsWeightGradient ? item : sizes.in_order(item, items);
    const Phase phase(item % kPhases);
    item /= kPhases;
    const u32 column = kShareInput ? item % kColumns * 2 + rank : item % kColumns;
    const int group = Shape::groups == 1 ? 0 : column / kGroupTiles;
    const int within_group = column % kGroupTiles * Config::tile_n;
    const u32 down = kShareFilter ? item / kColumns * 2 + rank : item / kColumns;
    if constexpr (kIsWeightGradient) {
      const int filter = group * Shape::group_k + down % kFilterTiles * Config::tile_m;
      return {filter, group, within_group, kGroupColumns, 0, 0, down / kFilterTiles, phase};
    }
    if constexpr (kReadsHalo) {
      const Coordinates corner = rectangle_corner(sizes, down);
      const int plane = kRank == 3 ? corner.image * sizes.o + corner.at[kRank - 1] : corner.image;
      const int pixel = (plane * sizes.p + corner.at[1]) * sizes.q + corner.at[0];
      return {pixel, group, group * Shape::group_k + within_group, (group + 1) * Shape::group_k, 0, 0, 0,
              phase, corner};
    }
    const u32 image = kStartsAnewInEachImage ? sizes.image_tiles.quotient(down) : 0;
    const u32 row = down - image * sizes.image_tiles;
    return {static_cast<int>(image * static_cast<u32>(sizes.positions) + row * Config::tile_m),
            group,
            group * Shape::group_k + within_group,
            (group + 1) * Shape::group_k,
            image,
            row,
            0,
            phase};
  }
};
