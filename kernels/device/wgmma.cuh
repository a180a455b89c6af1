// PTX of sm_90a for warpgroup matrix products. The product itself names every accumulator register, so the host writes
// it for the width at hand: see wgmma_definition in kernels/source.hpp.
#pragma once

#include "kernels/device/compiler_fences.cuh"

constexpr int kWarpgroupWarps = 4;
constexpr int kWarpgroupSize = kWarpgroupWarps * kWarpSize;

/// Describes rows of kRowBytes in shared memory, as TMA lays them out with the swizzle of that width. An M- or
/// N-major matrix that is wider than a row is cut into boxes, which start kBoxBytes apart. Groups of 8 rows start
/// kPitchRows apart. The swizzle goes by the address, so a matrix may start at any row of what TMA has loaded.
template <int kRowBytes, int kBoxBytes = 16, int kPitchRows = 8>
__device__ u64 matrix_descriptor(u32 address) {
  static_assert(kRowBytes == 32 || kRowBytes == 64 || kRowBytes == 128);
  constexpr u64 kSwizzle = kRowBytes == 128 ? 1 : kRowBytes == 64 ? 2 : 3;
  constexpr u64 kEightRows = kPitchRows * kRowBytes / 16;
  return (address & 0x3ffff) / 16 | u64{kBoxBytes / 16} << 16 | kEightRows << 32 | kSwizzle << 62;
}

/// The same matrix, `bytes` further on.
__device__ inline u64 advanced(u64 descriptor, u32 bytes) {
  return (descriptor & ~u64{0} << 32) | (static_cast<u32>(descriptor) + bytes / 16);
}

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int kPending>
__device__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// Stores four 8x8 matrices of 16-bit values. Lanes 8i to 8i+7 give the addresses of matrix i's rows.
template <bool kTransposed>
__device__ void stmatrix(u32 row, u32 a, u32 b, u32 c, u32 d) {
  if constexpr (kTransposed) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(a), "r"(b),
                 "r"(c), "r"(d)
                 : "memory");
  } else {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row), "r"(a), "r"(b), "r"(c),
                 "r"(d)
                 : "memory");
  }
}

/// Moves registers between a block's warpgroups. Every warp of a warpgroup must call it.
template <int kRegisters>
__device__ void lower_register_count() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
__device__ void raise_register_count() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
