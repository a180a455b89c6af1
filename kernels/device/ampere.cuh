// PTX of compute capability 8.0 and later: asynchronous copies and warp-level matrix products.
#pragma once

#include "kernels/device/types.cuh"

/// Starts copying kBytes to shared memory, or zeros if `present` is false: `source` is then not read, and
/// may point anywhere.
template <int kBytes>
__device__ void cp_async(u32 target, const void* source, bool present) {
  const int source_bytes = present ? kBytes : 0;
  if constexpr (kBytes == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(source_bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(target), "l"(source), "r"(source_bytes),
                 "n"(kBytes));
  }
}

__device__ inline void prefetch_to_l2(const void* line) { asm volatile("prefetch.global.L2 [%0];" ::"l"(line)); }

__device__ inline void prefetch_to_l1(const void* line) { asm volatile("prefetch.global.L1 [%0];" ::"l"(line)); }

__device__ inline void cp_async_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until at most kPending of this thread's committed groups are unfinished.
template <int kPending>
__device__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Loads 8x8 matrices of 16-bit values. Lanes 8i to 8i+7 give the addresses of matrix i's rows.
__device__ inline void ldmatrix(u32 (&to)[4], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(row)
               : "memory");
}

__device__ inline void ldmatrix(u32 (&to)[2], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(to[0]), "=r"(to[1])
               : "r"(row)
               : "memory");
}

__device__ inline void ldmatrix_transposed(u32 (&to)[4], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(row)
               : "memory");
}

__device__ inline void ldmatrix_transposed(u32 (&to)[2], u32 row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(to[0]), "=r"(to[1])
               : "r"(row)
               : "memory");
}

/// The tensor cores would truncate; rounding first halves the error and removes its bias.
__device__ inline u32 round_to_tf32(Tf32 element) {
  u32 rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(element.value));
  return rounded;
}

/// A word of elements, as `mma` should be given it.
template <class T>
__device__ u32 as_operand(u32 word) {
  return sizeof(T) == 4 ? round_to_tf32({__uint_as_float(word)}) : word;
}

// accumulators (16x8) += a (16 x 32 bytes) * b (32 bytes x 8). Lane 4g+t holds rows g and g+8 of columns 2t and 2t+1.
#define DEFINE_MMA(Type, instruction)                                                                \
  __device__ inline void mma(Type, float(&accumulators)[4], const u32(&a)[4], const u32(&b)[2]) {    \
    asm(instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"               \
        : "+f"(accumulators[0]), "+f"(accumulators[1]), "+f"(accumulators[2]), "+f"(accumulators[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                         \
  }
DEFINE_MMA(Half, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32")
DEFINE_MMA(BFloat16, "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32")
DEFINE_MMA(Tf32, "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32")
DEFINE_MMA(Fp8, "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32")  // from compute capability 8.9
#undef DEFINE_MMA

__device__ inline void mma(Int8, int (&accumulators)[4], const u32 (&a)[4], const u32 (&b)[2]) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(accumulators[0]), "+r"(accumulators[1]), "+r"(accumulators[2]), "+r"(accumulators[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
