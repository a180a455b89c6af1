// The output, cut within each image into tiles of Config::tile_p rows by Config::tile_q columns.
#pragma once
#include "kernels/device/sizes.cuh"

struct Tile {
  int image;
  int p;
  int q;
};

__device__ inline u32 count_tiles(const Sizes& sizes) {
  return sizes.positions.quotient(static_cast<u32>(sizes.pixels)) * sizes.image_tiles;
}

__device__ inline Tile tile_at(const Sizes& sizes, u32 index) {
  return {static_cast<int>(sizes.image_tiles.quotient(index)),
          static_cast<int>(sizes.tiles_down.remainder(sizes.tiles_across.quotient(index)) * Config::tile_p),
          static_cast<int>(sizes.tiles_across.remainder(index) * Config::tile_q)};
}

/// Counted over the batch.
__device__ inline Index pixel_at(const Sizes& sizes, int image, int p, int q) {
  return (Index{image} * sizes.p + p) * sizes.q + q;
}
