// The two matrices of each pass: where each of their elements is, and how many neighbours one load may take.
//
// Forward, the im2col matrix's rows are multiplied by the filters. A data gradient does the same for one phase, with
// the filter read in place. In a weight gradient the im2col matrix is transposed, `y` takes the filter's place, and
// the sum runs over the pixels.
#pragma once

#include "kernels/device/im2col_matrix.cuh"
#include "kernels/device/pairs.cuh"
#include "kernels/tiled/stage.cuh"

struct Piece {
  const Element* address;
  bool present;  ///< if not, it is zeros: padding, or beyond the matrix
};

/// A block's share of the work.
struct Tile {
  Index first_row;
  int first_channel;  ///< within the group
  int group;
  int part;  ///< of a weight gradient
  Phase phase;
};

/// Counts along the sum.
using Column = Either<Shape::weight_gradient, Index, int>::Type;

struct InputSource {
  static constexpr int kRows = Config::tile_m;
  static constexpr bool kAlongDepth = kInputAlongDepth;
  static constexpr int kWidth = Shape::channels_last ? widest_piece<Element>(Shape::group_c)
                                : Shape::pointwise   ? widest_piece<Element>(Fixed::positions)
                                                     : 1;

  const Element* x;
  const Sizes& sizes;
  const Tile& tile;
  const Position* of_rows;

  /// What a row adds to the place of each of its elements. Rows past the last repeat valid ones; their sums are not
  /// stored.
  static __device__ Position of_row(const Sizes& sizes, const Tile& tile, Index row) {
    if (Shape::weight_gradient) return Im2colColumn(row < Shape::depth ? row : 0).step(sizes);
    return window_corner(sizes, row < static_cast<Index>(sizes.pixels) ? row : 0, tile.group, tile.phase);
  }

  static __device__ Element& place(Stage& stage, int row, int column) { return stage.input(row, column); }

  __device__ Piece find(int row, Column column) const {
    bool present = column < (Shape::weight_gradient ? static_cast<Index>(sizes.pixels) : Shape::depth);
    Position of_column;
    if constexpr (Shape::weight_gradient) {
      of_column = window_corner(sizes, present ? column : 0, tile.group);
    } else {
      const Im2colColumn own(present ? column : 0);
      present = present && own.belongs_to(tile.phase);
      of_column = own.step(sizes);
    }
    const Position own_row = of_rows[row];
    present = present && is_inside(sizes, own_row, of_column);
    return {x + (present ? own_row.offset + of_column.offset : 0), present};
  }
};

struct FilterSource {
  static constexpr int kRows = Config::tile_n;
  static constexpr bool kAlongDepth = kFilterAlongDepth;
  static constexpr int kWidth =
      widest_piece<Element>(Shape::weight_gradient ? (Shape::channels_last ? Shape::group_k : Fixed::positions)
                            : Shape::data_gradient ? (Shape::channels_last || kFilterTaps == 1 ? Shape::group_k : 1)
                                                   : Shape::depth);

  const Element* start;
  const Sizes& sizes;
  const Tile& tile;

  __device__ FilterSource(const Element* tensor, const Sizes& all_sizes, const Tile& own_tile)
      : start(tensor), sizes(all_sizes), tile(own_tile) {
    if (Shape::data_gradient) start += Index{tile.group} * Shape::group_c * Shape::group_k * kFilterTaps;
    if (!Shape::data_gradient && !Shape::weight_gradient)
      start += Index{tile.group * Shape::group_k + tile.first_channel} * Shape::depth;
  }

  static __device__ Element& place(Stage& stage, int row, int column) { return stage.filter(row, column); }

  __device__ Piece find(int row, Column column) const {
    const int channel = tile.first_channel + row;
    bool present =
        column < (Shape::weight_gradient ? static_cast<Index>(sizes.pixels) : Shape::depth) && channel < Shape::group_k;
    Index offset = 0;
    if constexpr (Shape::weight_gradient) {
      const PixelPlace pixel = place_of(sizes, column);
      offset = pixel.y + (tile.group * Shape::group_k + channel) * pixel.channel_step;
    } else if constexpr (Shape::data_gradient) {
      const Im2colColumn own(column);
      const Index tap = own.tap_in(tile.phase);
      present = present && own.belongs_to(tile.phase);
      offset = Index{own.channel} * Shape::group_k * kFilterTaps +
               (Shape::channels_last ? tap * Shape::group_k + channel : Index{channel} * kFilterTaps + tap);
    } else {
      offset = Index{row} * Shape::depth + column;
    }
    return {start + (present ? offset : 0), present};
  }
};
