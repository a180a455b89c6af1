// The scheduler: how the output is cut into tiles, and which tiles and steps a block takes.
//
// Clusters are persistent, and stride over the items with the channels changing fastest, so that those running together
// share their input in the L2. Under split-K there is a cluster for every tile, and its blocks divide the steps.
#pragma once
#include "kernels/hopper/block.cuh"

struct Tile {
  int pixel;  ///< the first; in the second block of a pair it may lie past the end
  int group;
  int channel;      ///< the first output channel, among all groups
  int channel_end;  ///< of its group
  u32 image;        ///< where tiles start anew in each, else 0
  u32 row;          ///< counts the tiles down that image, or down the batch
};

struct Scheduler {
  static constexpr int kGroupTiles = ceil_div(Shape::group_k, Config::tile_n);
  static constexpr u32 kColumns = Shape::groups * kGroupTiles / (kShareInput ? 2 : 1);
  /// For each image's statistics. Its last tile runs on into the next image, and writes what that one's tiles write
  /// too.
  static constexpr bool kStartsAnewInEachImage = Epilogue::statistics_by_image;
  static_assert(!kShareInput || kGroupTiles % 2 == 0, "a pair's two tiles must read the same group's input");

  const Sizes& sizes;
  u32 items;
  u32 rank = blockIdx.x % kClusterSize;
  u32 first = blockIdx.x / kClusterSize;
  u32 stride = gridDim.x / kClusterSize;

  __device__ int first_step() const { return Config::split == 1 ? 0 : kSteps * rank / Config::split; }
  __device__ int end_step() const { return Config::split == 1 ? kSteps : kSteps * (rank + 1) / Config::split; }

  __device__ Tile tile(u32 item) const {
    const u32 column = kShareInput ? item % kColumns * 2 + rank : item % kColumns;
    const int group = Shape::groups == 1 ? 0 : column / kGroupTiles;
    const u32 down = kShareFilter ? item / kColumns * 2 + rank : item / kColumns;
    const u32 image = kStartsAnewInEachImage ? sizes.image_tiles.quotient(down) : 0;
    const u32 row = down - image * sizes.image_tiles;
    return {static_cast<int>(image * static_cast<u32>(sizes.positions) + row * Config::tile_m),
            group,
            static_cast<int>(group * Shape::group_k + column % kGroupTiles * Config::tile_n),
            (group + 1) * Shape::group_k,
            image,
            row};
  }
};
