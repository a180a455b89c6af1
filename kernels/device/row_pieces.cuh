#pragma once

#include "kernels/device/types.cuh"

/// Deals kRows rows of kPieces pieces to a block's threads. A thread keeps its place in the row, so visit(piece) works
/// out what depends on that place once, and returns the function to call with each of the thread's rows.
template <int kRows, int kPieces, int kThreads, class Visit>
__device__ void for_own_row_pieces(Visit visit) {
  constexpr u32 kAlong = smaller(kPieces, kThreads);
  constexpr u32 kAtOnce = kThreads / kAlong;
  const u32 first_row = threadIdx.x % kThreads / kAlong;
  if (first_row >= kAtOnce) return;
#pragma unroll 1
  for (u32 piece = threadIdx.x % kAlong; piece < kPieces; piece += kAlong) {
    const auto visit_row = visit(piece);
#pragma unroll 16
    for (u32 row = 0; row < kRows; row += kAtOnce) {
      if (row + first_row < kRows) visit_row(static_cast<int>(row + first_row));
    }
    if (kPieces == kAlong) break;
  }
}
