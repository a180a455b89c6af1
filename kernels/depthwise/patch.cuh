// How a thread reads the patch of the input under its outputs.
#pragma once
#include "kernels/device/epilogue.cuh"
#include "kernels/device/thread_tile.cuh"

using Elements = Packed<Element, Config::vector>;
using Sums = Vector<Sum, Config::vector>;

constexpr int kThreads = Config::lanes * Config::tiles;
constexpr int kBlockChannels = Config::lanes * Config::vector;
constexpr u32 kSlices = Shape::c / kBlockChannels;
static_assert(!Config::rolled || (Layout::rows_ahead == 0 && !Shape::weight_gradient));

/// Reads the patch under a tile in one plane of the input, a row at a time and some rows ahead, and calls
/// visit(output's row, tap's row, tap's column, output's column, inputs) for every product. `x` points at the thread's
/// channels. `before` is called before the first load, and `meanwhile` once the first rows are on their way.
///
/// With Config::rolled, the rows are a loop, and none is read ahead. So a large filter compiles quickly, and has wide
/// tiles.
template <class Before, class Meanwhile, class Visit>
__device__ void for_products(const Element* x, const Sizes& sizes, const ThreadTile& tile, int input_plane,
                             Before before, Meanwhile meanwhile, Visit visit) {
  const int top = Rows::first_input(tile.p);
  const int left = Columns::first_input(tile.q);
  const bool is_used = tile.is_used;
  const i64 plane = kRank == 3 ? i64{tile.image} * sizes.d + input_plane : tile.image;
  const Element* corner = x + ((plane * sizes.h + top) * sizes.w + left) * Shape::x_pitch;
  Elements patch[Config::rolled ? 1 : Rows::kInputs][Columns::kInputs];
  const auto slot = [](int row) { return Config::rolled ? 0 : row; };
  const auto load_row = [&](int i) {
    const bool has_row = is_used && static_cast<u32>(top + i * Rows::kSpacing) < sizes.h;
#pragma unroll
    for (int j = 0; j < Columns::kInputs; ++j) {
      const i64 offset = (i64{i} * Rows::kSpacing * sizes.w + j * Columns::kSpacing) * Shape::x_pitch;
      patch[slot(i)][j] =
          Elements::load_or_zero(corner + offset, has_row && static_cast<u32>(left + j * Columns::kSpacing) < sizes.w);
    }
  };
  before();
#pragma unroll
  for (int i = 0; i < Layout::rows_ahead; ++i) load_row(i);
  meanwhile();
#pragma unroll(Config::rolled ? 1 : Rows::kInputs)
  for (int row = 0; row < Rows::kInputs; ++row) {
    if (row + Layout::rows_ahead < Rows::kInputs) load_row(row + Layout::rows_ahead);
    for_products_of_row(row,
                        [&](int i, int r, int s, int j, int column) { visit(i, r, s, j, patch[slot(row)][column]); });
  }
}
