// Copies up to three tensors into another order, in one launch. rearrange.hpp gives the formula.
//
// A block moves one tile of rows by columns. The target is contiguous along the columns. Where the source is contiguous
// along the rows, the tile is turned in shared memory, so that both sides move whole pieces of up to 16 bytes.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"

struct Task {
  const Element* source;
  Element* target;
  u32 tiles;
};

struct Tasks {
  Task at[3];
};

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

template <class Move>
struct TileMover {
  static constexpr int kRows = Move::tile_rows;
  static constexpr int kColumns = Move::tile_columns;

  const Element* source;
  i64 rows;  ///< from the tile's corner to the end, as are these two
  i64 source_columns;
  i64 columns;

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
      held[slot] =
          Piece::load_or_zero(source + column * i64{Move::source_column} + row, row < rows && column < source_columns);
    });
    for_own_pieces<kColumns, kRows, Move::load_width>([&](u32 slot, u32 column, u32 row) {
      reinterpret_cast<typename Piece::Words&>(turned(row, column)) = held[slot].words;
    });
    __syncthreads();
  }

  __device__ Element fetch(u32 row, u32 column) const {
    if constexpr (Move::turns) return turned(row, column);
    return row < rows && column < source_columns
               ? source[row * i64{Move::source_row} + column * i64{Move::source_column}]
               : Element{};
  }

  __device__ void move_to(Element* target) const {
    using Piece = Vector<Element, Move::store_width>;
    if constexpr (Move::turns) turn();
    Piece held[ceil_div(kRows * kColumns / Move::store_width, kThreads)];
    for_own_pieces<kRows, kColumns, Move::store_width>([&](u32 slot, u32 row, u32 column) {
#pragma unroll
      for (int i = 0; i < Move::store_width; ++i) held[slot].at[i] = fetch(row, column + i);
    });
    for_own_pieces<kRows, kColumns, Move::store_width>([&](u32 slot, u32 row, u32 column) {
      if (row < rows && column < columns)
        *reinterpret_cast<Piece*>(target + row * i64{Move::target_row} + column) = held[slot];
    });
  }
};

template <class Move>
__device__ void move_tile(const Task& task, u32 tile) {
  constexpr u32 kAcross = ceil_div(Move::columns, Move::tile_columns);
  constexpr u32 kDown = ceil_div(Move::rows, Move::tile_rows);
  const i64 column = i64{tile % kAcross} * Move::tile_columns;
  const i64 row = i64{tile / kAcross % kDown} * Move::tile_rows;
  const i64 part = tile / (kAcross * kDown) % Move::parts;
  const i64 item = tile / (kAcross * kDown) / Move::parts;
  const TileMover<Move> mover{task.source + Move::source_first + item * Move::source_item + part * Move::source_part +
                                  row * Move::source_row + column * Move::source_column,
                              Move::rows - row, Move::source_columns - column, Move::columns - column};
  mover.move_to(task.target + item * Move::target_item + part * Move::target_part + row * Move::target_row + column);
}

template <class Move, class... Others>
__device__ void find_and_move(const Task* task, u32 tile) {
  if (tile < task->tiles) {
    move_tile<Move>(*task, tile);
  } else if constexpr (sizeof...(Others) > 0) {
    find_and_move<Others...>(task + 1, tile - task->tiles);
  }
}

extern "C" __global__ void __launch_bounds__(kThreads) convolve(const Tasks tasks) {
  wait_for_predecessor();
  release_successor();
  find_and_move<MOVES>(tasks.at, blockIdx.x);
}
