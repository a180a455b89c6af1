// The output, cut within each image into tiles of Config::tile_p rows by Config::tile_q columns.
#pragma once
#include "kernels/device/sizes.cuh"

struct Tile {
  int image;  ///< in 3-D, the plane, counted over the batch
  int p;
  int q;
};

/// A tile's image, and its plane within that.
struct TileDepth {
  int image;
  int o;

  __device__ TileDepth(const Sizes& sizes, const Tile& tile)
      : image(Shape::rank == 3 ? sizes.o.quotient(tile.image) : tile.image),
        o(Shape::rank == 3 ? sizes.o.remainder(tile.image) : 0) {}

  /// The input's plane under the filter's first.
  __device__ int front() const { return o * Shape::stride_d - Shape::pad_d; }
};

__device__ inline u32 count_tiles(const Sizes& sizes) {
  const u32 images = sizes.positions.quotient(static_cast<u32>(sizes.pixels));
  return (Shape::rank == 3 ? images * sizes.o : images) * sizes.image_tiles;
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
