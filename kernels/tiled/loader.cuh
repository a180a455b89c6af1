// Moves one step's tiles from global to shared memory, in the widest pieces that the shape keeps aligned.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/tiled/operands.cuh"

/// cp.async moves no less than 4 bytes. Smaller pieces wait in registers between `start` and `finish` instead, so
/// that their loads overlap the arithmetic too.
template <class Source>
struct TileLoader {
  static constexpr int kPieceBytes = Source::kWidth * sizeof(Element);
  static constexpr bool kAsync = kPieceBytes >= 4;
  static constexpr int kPieces = Source::kRows * Config::tile_k / Source::kWidth;
  static constexpr int kPerThread = ceil_div(kPieces, kThreads);
  static constexpr int kPerLine = (Source::kAlongDepth ? Config::tile_k : Source::kRows) / Source::kWidth;

  using Held = Packed<Element, Source::kWidth>;

  Source source;
  Held held[kAsync ? 1 : kPerThread];

  /// Neighbouring threads take pieces that are neighbours in global memory.
  template <class Visit>
  static __device__ void for_own_pieces(Visit visit) {
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      const u32 piece = i * kThreads + threadIdx.x % kThreads;
      if (kPieces % kThreads != 0 && piece >= kPieces) break;
      const int line = piece / kPerLine;
      const int along = piece % kPerLine * Source::kWidth;
      visit(i, Source::kAlongDepth ? line : along, Source::kAlongDepth ? along : line);
    }
  }

  __device__ void start(Stage& stage, int step) {
    for_own_pieces([&](int i, int row, int column) {
      const Piece piece = source.find(row, Column{step} * Config::tile_k + column);
      if constexpr (kAsync) {
        cp_async<kPieceBytes>(shared_address(&Source::place(stage, row, column)), piece.address, piece.present);
      } else {
        held[i] = Held::load_or_zero(piece.address, piece.present);
      }
    });
  }

  __device__ void finish(Stage& stage) const {
    if constexpr (!kAsync)
      for_own_pieces(
          [&](int i, int row, int column) { reinterpret_cast<Held&>(Source::place(stage, row, column)) = held[i]; });
  }
};
