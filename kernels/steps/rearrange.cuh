// Copies up to three tensors into another order, in one launch. move.hpp gives the formula.
//
// A block moves one tile of rows by columns. The target is contiguous along the columns. Where the source runs along
// the rows, the tile is turned in shared memory, so that both sides move whole pieces of up to 16 bytes. Short columns
// of an odd length, as of a 3x3 filter or a 7x7 image, have no such pieces, so the tile is then read flat, as one run.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"
#include "kernels/steps/move.hpp"

using convtune::MoveTask;
using convtune::MoveWay;

/// Calls visit(slot, line, along) for this thread's pieces of kWidth elements, in kLines lines of kLength.
template <int kLines, int kLength, int kWidth, class Visit>
__device__ void for_own_pieces(Visit visit) {
  constexpr u32 kPerLine = kLength / kWidth;
#pragma unroll
  for (u32 slot = 0; slot < ceil_div(kLines * kPerLine, kThreads); ++slot) {
    const u32 piece = slot * kThreads + threadIdx.x % kThreads;
    if (piece < kLines * kPerLine) visit(slot, piece / kPerLine, piece % kPerLine * kWidth);
  }
}

/// `Geometry` is the Move itself, if its sizes are compile-time constants, or else a MoveGeometry.
template <class Move, class Geometry>
struct TileMover {
  static constexpr auto kWay = static_cast<MoveWay>(Move::way);
  static constexpr int kRows = Move::tile_rows;
  static constexpr int kColumns = Move::tile_columns;

  const Geometry& geometry;
  const Element* source;
  u32 first_row;  ///< where the source has lines; else `source` starts there
  i64 rows;       ///< from the tile's corner to the end, as are these two
  i64 source_columns;
  i64 columns;

  __device__ i64 row_offset(u32 row) const {
    if constexpr (!Move::has_lines) {
      return row * i64{geometry.source_row};
    } else {
      row += first_row;
      return row / u32(geometry.line_rows) * i64{geometry.source_line} +
             row % u32(geometry.line_rows) * i64{geometry.source_row};
    }
  }

  /// Groups of 16 bytes change places with the column, so that reading across the columns finds different banks.
  static __device__ Element& turned(u32 row, u32 column) {
    constexpr u32 kGroup = smaller(16 / sizeof(Element), kRows);
    return reinterpret_cast<Element*>(
        shared_memory)[column * kRows + (row ^ column / Move::store_width % (kRows / kGroup) * kGroup)];
  }

  __device__ void turn() const {
    using Piece = Packed<Element, Move::load_width>;
    Piece held[ceil_div(kColumns * kRows / Move::load_width, kThreads)];
    for_own_pieces<kColumns, kRows, Move::load_width>([&](u32 slot, u32 column, u32 row) {
      held[slot] = Piece::load_or_zero(source + column * i64{geometry.source_column} + row_offset(row),
                                       row < rows && column < source_columns);
    });
    for_own_pieces<kColumns, kRows, Move::load_width>([&](u32 slot, u32 column, u32 row) {
      reinterpret_cast<typename Piece::Words&>(turned(row, column)) = held[slot].words;
    });
    __syncthreads();
  }

  __device__ void load_flat() const {
    using Piece = Packed<Element, Move::load_width>;
    Piece held[ceil_div(kColumns * kRows / Move::load_width, kThreads)];
    for_own_pieces<1, kColumns * kRows, Move::load_width>([&](u32 slot, u32 /*line*/, u32 place) {
      held[slot] = Piece::load_or_zero(source + place, place < source_columns * kRows);
    });
    for_own_pieces<1, kColumns * kRows, Move::load_width>([&](u32 slot, u32 /*line*/, u32 place) {
      *reinterpret_cast<typename Piece::Words*>(shared_memory + place * sizeof(Element)) = held[slot].words;
    });
    __syncthreads();
  }

  __device__ Element fetch(u32 row, u32 column) const {
    if constexpr (kWay == MoveWay::turned) return turned(row, column);
    if constexpr (kWay == MoveWay::flat) return reinterpret_cast<const Element*>(shared_memory)[column * kRows + row];
    return row < rows && column < source_columns ? source[row_offset(row) + column * i64{geometry.source_column}]
                                                 : Element{};
  }

  /// Calls visit(slot, row, column). In a flat tile, lanes that went on along a row would meet the same banks again.
  template <class Visit>
  static __device__ void for_own_targets(Visit visit) {
    constexpr u32 kRun = kWay == MoveWay::flat ? smaller(kColumns, 8 * Move::store_width) : kColumns;
    for_own_pieces<kRows * kColumns / kRun, kRun, Move::store_width>(
        [&](u32 slot, u32 line, u32 along) { visit(slot, line % kRows, line / kRows * kRun + along); });
  }

  __device__ void move_to(Element* target) const {
    using Piece = Vector<Element, Move::store_width>;
    if constexpr (kWay == MoveWay::turned) turn();
    if constexpr (kWay == MoveWay::flat) load_flat();
    Piece held[ceil_div(kRows * kColumns / Move::store_width, kThreads)];
    for_own_targets([&](u32 slot, u32 row, u32 column) {
#pragma unroll
      for (int i = 0; i < Move::store_width; ++i) held[slot].at[i] = fetch(row, column + i);
    });
    for_own_targets([&](u32 slot, u32 row, u32 column) {
      if (row < rows && column < columns)
        *reinterpret_cast<Piece*>(target + row * i64{geometry.target_row} + column) = held[slot];
    });
  }
};

template <class Move, class Geometry>
__device__ void move_tile(const MoveTask& task, const Geometry& geometry, u32 tile) {
  const u32 across = ceil_div(geometry.columns, Move::tile_columns);
  const u32 down = ceil_div(geometry.rows, Move::tile_rows);
  const i64 column = i64{tile % across} * Move::tile_columns;
  const i64 row = i64{tile / across % down} * Move::tile_rows;
  const i64 part = tile / (across * down) % u32(geometry.parts);
  const i64 item = tile / (across * down) / u32(geometry.parts);
  const TileMover<Move, Geometry> mover{geometry,
                                        static_cast<const Element*>(task.source) + geometry.source_first +
                                            item * geometry.source_item + part * geometry.source_part +
                                            (Move::has_lines ? 0 : row * geometry.source_row) +
                                            column * geometry.source_column,
                                        static_cast<u32>(row),
                                        geometry.rows - row,
                                        geometry.source_columns - column,
                                        geometry.columns - column};
  mover.move_to(static_cast<Element*>(task.target) + item * geometry.target_item + part * geometry.target_part +
                row * geometry.target_row + column);
}

template <class Move, class... Others>
__device__ void find_and_move(const MoveTask* task, u32 tile) {
  if (tile >= task->tiles) {
    if constexpr (sizeof...(Others) > 0) find_and_move<Others...>(task + 1, tile - task->tiles);
  } else if constexpr (Move::any_size) {
    move_tile<Move>(*task, task->geometry, tile);
  } else {
    move_tile<Move>(*task, Move{}, tile);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) convolve(const __grid_constant__ convtune::MoveTasks tasks) {
  wait_for_predecessor();
  release_successor();
  find_and_move<MOVES>(tasks.at, blockIdx.x);
}
