// The parts of CUDA C++ that our kernels use, for the host compiler. Its own errors stand in for misaligned accesses.
#pragma once

#include "interface.hpp"

#define __CUDA_ARCH__ 900
#define __device__
#define __global__
#define __shared__
#define __grid_constant__
#define __align__(bytes)
#define __launch_bounds__(...)
#define threadIdx emulator::builtins->thread
#define blockIdx emulator::builtins->block
#define blockDim emulator::builtins->threads
#define gridDim emulator::builtins->blocks
#define __syncthreads emulator::sync_block
#define __syncwarp emulator::sync_warp

inline float __expf(float x) { return __builtin_expf(x); }
inline float expf(float x) { return __builtin_expf(x); }
inline float erff(float x) { return __builtin_erff(x); }
inline float tanhf(float x) { return __builtin_tanhf(x); }
inline double exp(double x) { return __builtin_exp(x); }
inline double erf(double x) { return __builtin_erf(x); }
inline double tanh(double x) { return __builtin_tanh(x); }

// So that the kernels' own declaration of the array declares this pointer again.
#define shared_memory (*block_memory)
extern char (*block_memory)[] __asm__("_ZN8emulator12block_memoryE");

inline float __fdividef(float a, float b) { return a / b; }
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (static_cast<unsigned long>(high) << 32 | low) >> shift % 32;
}
inline int __float2int_rn(float x) {
  return x != x ? 0 : x >= 0x1p31f ? 0x7fffffff : x < -0x1p31f ? -0x7fffffff - 1 : __builtin_rintf(x);
}
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline unsigned long __cvta_generic_to_shared(const void* pointer) {
  return static_cast<const char*>(pointer) - shared_memory + emulator::kFirstSharedAddress;
}

template <class A, class B>
auto min(A a, B b) -> decltype(a + b) {
  return a < b ? a : b;
}

template <class A, class B>
auto max(A a, B b) -> decltype(a + b) {
  return a < b ? b : a;
}

template <class T>
T __shfl_sync(unsigned, T value, int lane) {
  struct {
    unsigned at[sizeof(T) / 4];
  } words = __builtin_bit_cast(decltype(words), value);
  for (unsigned& word : words.at) word = emulator::shuffle(word, lane);
  return __builtin_bit_cast(T, words);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  return __shfl_sync(mask, value, threadIdx.x % 32 ^ lanes);
}

namespace emulator {

template <class T>
Operand operand(const T& value) {
  return {const_cast<T*>(&value), sizeof value};
}

template <class... Operands>
void ptx(const char* text, Operands... operands) {
  const Operand all[] = {operands..., {}};
  execute(text, all);
}

template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
  struct InOrder {
    InOrder(void (*function)(Parameters...), const Parameters&... values) { function(values...); }
  };
  InOrder{kernel, *static_cast<Parameters*>(*arguments++)...};
}

}  // namespace emulator
