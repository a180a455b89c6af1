// The output, cut within each image into tiles of Config::tile_p rows by Config::tile_q columns.
#pragma once

#include "kernels/device/types.cuh"

struct Tile {
  int image;
  int p;
  int q;
};

struct OutputTiles {
  static constexpr u32 kDown = ceil_div(Shape::p, Config::tile_p);
  static constexpr u32 kAcross = ceil_div(Shape::q, Config::tile_q);

  static __device__ u32 count(i64 pixels) { return static_cast<u32>(pixels) / (Shape::p * Shape::q) * kDown * kAcross; }

  static __device__ Tile at(u32 index) {
    return {static_cast<int>(index / (kDown * kAcross)), static_cast<int>(index / kAcross % kDown * Config::tile_p),
            static_cast<int>(index % kAcross * Config::tile_q)};
  }
};
