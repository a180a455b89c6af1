#pragma once

#include "kernels/device/types.cuh"

/// Deals kRows rows of kPieces pieces to a block's threads. A thread keeps its place in the row, so visit(piece) works
/// out what depends on that place once, and returns the function to call with each of the thread's rows.
template <int kRows, int kPieces, int kThreads, int kUnrolled = 16, class Visit>
__device__ void for_own_row_pieces(Visit visit) {
  constexpr u32 kAlong = smaller(kPieces, kThreads);
  constexpr u32 kAtOnce = kThreads / kAlong;
  const u32 first_row = threadIdx.x % kThreads / kAlong;
  if (first_row >= kAtOnce) return;
  // All lanes take as many turns. Where they did not, and a barrier opened the loop around this one, the compiler of
  // CUDA 13.0 let a warp reach that barrier in two parts. scripts/check_convergence.py finds such code.
#pragma unroll 1
  for (u32 first = 0; first < kPieces; first += kAlong) {
    const u32 piece = first + threadIdx.x % kAlong;
    if (piece >= kPieces) continue;
    const auto visit_row = visit(piece);
#pragma unroll kUnrolled
    for (u32 row = 0; row < kRows; row += kAtOnce) {
      if (row + first_row < kRows) visit_row(static_cast<int>(row + first_row));
    }
  }
}
