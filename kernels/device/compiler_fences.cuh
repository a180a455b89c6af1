// Empty assembly statements, which emit no instruction and only limit what the compiler may do.
#pragma once

#include "kernels/device/types.cuh"

/// The compiler forgets what it knew of the value.
__device__ inline void hide_from_compiler(u32& value) { asm("" : "+r"(value)); }

/// The value is in its register before any later access to memory, and is not read before an earlier one.
__device__ inline void fence_operand(float& value) { asm volatile("" : "+f"(value)::"memory"); }
__device__ inline void fence_operand(int& value) { asm volatile("" : "+r"(value)::"memory"); }
__device__ inline void fence_operand(u32& value) { asm volatile("" : "+r"(value)::"memory"); }

/// For after a wait: the compiler cannot see that wgmma writes its accumulators late.
template <class T, int kBlocks, int kCount>
__device__ void fence_operand(T (&accumulators)[kBlocks][kCount]) {
#pragma unroll
  for (int i = 0; i < kBlocks * kCount; ++i) fence_operand(accumulators[i / kCount][i % kCount]);
}

/// For a fragment of A, which must be in its registers before wgmma_fence.
__device__ inline void fence_operand(Vector<u32, 4>& fragment) {
#pragma unroll
  for (u32& word : fragment.at) fence_operand(word);
}
