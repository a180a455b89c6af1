// Element types and conversions. Device sources include no toolkit header, so they compile wherever NVRTC runs.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

struct Half {
  u16 bits;
};
struct BFloat16 {
  u16 bits;
};
/// E4M3.
struct Fp8 {
  u8 bits;
};
struct Int8 {
  u8 bits;
};
/// fp32 in memory, which may be rounded to TF32 before it is multiplied.
struct Tf32 {
  float value;
};

template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Vector {
  T at[kCount];
};

template <bool kIsFirst, class First, class Second>
struct Either {
  using Type = First;
};
template <class First, class Second>
struct Either<false, First, Second> {
  using Type = Second;
};

template <class T>
struct SumOf {
  using Type = float;
};
template <>
struct SumOf<double> {
  using Type = double;
};

/// What the tensor cores add in. The epilogue takes it as a Sum.
template <class T>
struct AccumulatorOf : SumOf<T> {};
template <>
struct AccumulatorOf<Int8> {
  using Type = int;
};

constexpr int kWarpSize = 32;
constexpr u32 kAllLanes = ~0u;

template <class T>
__device__ constexpr T ceil_div(T value, int step) {
  return (value + step - 1) / step;
}

__device__ constexpr int smaller(int a, int b) { return a < b ? a : b; }

/// The most elements of T, up to 16 bytes, that divide `run`. A run of 0 is one whose length comes at run time.
template <class T>
__device__ constexpr int widest_piece(i64 run) {
  int width = run == 0 ? 1 : 16 / sizeof(T);
  while (run % width != 0) width /= 2;
  return width;
}

__device__ inline float widen(Half element) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element.bits));
  return value;
}
__device__ inline float widen(BFloat16 element) { return __uint_as_float(u32{element.bits} << 16); }
__device__ inline float widen(Fp8 element) {
  u32 halves;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves) : "h"(u16{element.bits}));
  return widen(Half{static_cast<u16>(halves)});
}
__device__ inline float widen(Int8 element) { return static_cast<signed char>(element.bits); }
__device__ inline float widen(Tf32 element) { return element.value; }
__device__ inline float widen(float element) { return element; }
__device__ inline double widen(double element) { return element; }

/// Rounds two sums to nearest and packs them, the first in the low half.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
__device__ inline u32 pack(Half, float low, float high) {
  u32 pair;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
__device__ inline u32 pack(BFloat16, float low, float high) {
  u32 pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}
#else
__device__ constexpr u32 nearest_bfloat16(u32 bits) {
  return (bits & 0x7FFFFFFF) > 0x7F800000 ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}
static_assert(nearest_bfloat16(0x3F808000) == 0x3F80 && nearest_bfloat16(0xBF818000) == 0xBF82, "a tie goes to even");
static_assert(nearest_bfloat16(0x7F7FFFFF) == 0x7F80 && nearest_bfloat16(0xFFFFFFFF) == 0x7FFF, "overflow, and NaN");

__device__ inline u32 pack(Half, float low, float high) {
  const auto rounded = [](float value) -> u32 {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  };
  return rounded(low) | rounded(high) << 16;
}
__device__ inline u32 pack(BFloat16, float low, float high) {
  return nearest_bfloat16(__float_as_uint(low)) | nearest_bfloat16(__float_as_uint(high)) << 16;
}
#endif

/// These saturate. fp8 needs compute capability 8.9.
__device__ inline u16 pack(Fp8, float low, float high) {
  u16 pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
}
__device__ inline u16 pack(Int8, float low, float high) {
  const int first = __float2int_rn(low);
  const int second = __float2int_rn(high);
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 720
  u32 pair;
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, 0;" : "=r"(pair) : "r"(second), "r"(first));
  return pair;
#else
  return (max(min(first, 127), -128) & 0xff) | max(min(second, 127), -128) << 8;
#endif
}

template <class T>
__device__ T narrow(typename SumOf<T>::Type sum) {
  if constexpr (sizeof(T) <= 2) {
    return {static_cast<decltype(T::bits)>(pack(T{}, sum, 0))};
  } else {
    return T{sum};
  }
}

/// The block's dynamic shared memory. Swizzled tiles need this alignment.
extern __shared__ __align__(1024) char shared_memory[];

__device__ inline u32 shared_address(const void* pointer) {
  return static_cast<u32>(__cvta_generic_to_shared(pointer));
}
