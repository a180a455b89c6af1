// Vectors of elements that stay packed in pairs. The compiler would give each narrow field a register of its own.
#pragma once

#include "kernels/device/types.cuh"

template <class T, int kCount>
struct Packed {
  static constexpr bool kIsPaired = sizeof(T) <= 2 && kCount > 1;
  using Pair = typename Either<sizeof(T) == 1, u16, u32>::Type;
  using Words = Vector<typename Either<kIsPaired, Pair, T>::Type, kIsPaired ? kCount / 2 : kCount>;

  Words words;

  static __device__ Packed load_or_zero(const T* source, bool present) {
    Packed loaded{};
    if (present) loaded.words = *reinterpret_cast<const Words*>(source);
    return loaded;
  }

  __device__ auto widened(int i) const {
    if constexpr (kIsPaired) {
      return widen(T{static_cast<decltype(T::bits)>(words.at[i / 2] >> i % 2 * 8 * int{sizeof(T)})});
    } else {
      return widen(words.at[i]);
    }
  }

  static __device__ void store(T* target, const Vector<typename SumOf<T>::Type, kCount>& sums) {
    Words words;
#pragma unroll
    for (int i = 0; i < kCount; i += kIsPaired ? 2 : 1) {
      if constexpr (kIsPaired) {
        words.at[i / 2] = pack(T{}, sums.at[i], sums.at[i + 1]);
      } else {
        words.at[i] = narrow<T>(sums.at[i]);
      }
    }
    *reinterpret_cast<Words*>(target) = words;
  }
};
