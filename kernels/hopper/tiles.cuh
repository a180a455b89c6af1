// How the output is cut into tiles, and which of them a block takes.
#pragma once

#include "kernels/device/wgmma.cuh"

constexpr int kConsumerWarps = Config::warpgroups * kWarpgroupWarps;
/// Warpgroups either share each tile or, in ping-pong, take whole tiles in turns.
constexpr int kTeams = Config::pingpong ? Config::warpgroups : 1;
constexpr int kTeamWarps = kConsumerWarps / kTeams;
constexpr int kRowBlocks = Config::tile_m / (16 * kTeamWarps);

constexpr bool kShareFilter = Config::multicast == 1;
constexpr bool kShareInput = Config::multicast == 2;
constexpr int kPair = Config::multicast ? 2 : 1;
constexpr int kClusterSize = kPair * Config::split;

constexpr int kChannelSteps = ceil_div(Shape::group_c, Config::tile_c);
constexpr int kSteps = Shape::r * Shape::s * kChannelSteps;
constexpr int kGroupTiles = ceil_div(Shape::group_k, Config::tile_n);

constexpr int kRunBytes = 128;
constexpr int kRunPixels = kRunBytes / sizeof(Element);
/// With Layout::reads_planes, pixels are counted as if each image were filled up to whole runs.
constexpr u32 kPlanePixels = ceil_div(Shape::p * Shape::q, kRunPixels) * kRunPixels;

using Sums = float[kRowBlocks][Config::tile_n / 2];

struct Tile {
  int pixel;  ///< the first; in the second block of a pair it may lie past the end
  int group;
  int channel;      ///< the first output channel, among all groups
  int channel_end;  ///< of its group
};

/// Clusters stride over the work, channels first, so that those running together share their input in the L2.
struct Schedule {
  static constexpr u32 kColumns = Shape::groups * kGroupTiles / (kShareInput ? 2 : 1);
  static constexpr u32 kRowPixels = Config::tile_m * (kShareFilter ? 2 : 1);

  u32 rank = blockIdx.x % kClusterSize;
  u32 first = blockIdx.x / kClusterSize;
  u32 stride = gridDim.x / kClusterSize;
  u32 items;

  __device__ explicit Schedule(u32 pixels) : items(ceil_div(pixels, kRowPixels) * kColumns) {}

  __device__ int first_step() const { return Config::split == 1 ? 0 : kSteps * rank / Config::split; }
  __device__ int end_step() const { return Config::split == 1 ? kSteps : kSteps * (rank + 1) / Config::split; }

  __device__ Tile tile(u32 item) const {
    const u32 column = kShareInput ? item % kColumns * 2 + rank : item % kColumns;
    const int group = Shape::groups == 1 ? 0 : column / kGroupTiles;
    return {static_cast<int>(item / kColumns * kRowPixels + (kShareFilter ? rank * Config::tile_m : 0)), group,
            static_cast<int>(group * Shape::group_k + column % kGroupTiles * Config::tile_n),
            (group + 1) * Shape::group_k};
  }
};

/// The first row, within its tile, of one of a warp's blocks of 16 rows.
__device__ inline int block_row(int team_warp, int block) {
  return (team_warp / kWarpgroupWarps * kRowBlocks + block) * 64 + team_warp % kWarpgroupWarps * 16;
}
