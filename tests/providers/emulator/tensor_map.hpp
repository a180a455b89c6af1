#pragma once

#include <array>
#include <cstdint>

namespace emulator {

/// What the emulated driver keeps in a CUtensorMap.
struct TensorMap {
  char* tensor;
  std::uint64_t untouched;  ///< kernels/tensor_map.cpp clears a bit here
  std::array<std::int64_t, 5> stride_bytes;
  std::array<std::int32_t, 5> sizes;
  std::array<std::int16_t, 5> box;                  ///< in im2col mode, the channels and then the pixels
  std::array<std::int16_t, 3> lower, upper, steps;  ///< in im2col mode, along w, h and d
  std::uint8_t rank;
  bool rounds_to_tf32;

  unsigned row_bytes() const { return static_cast<unsigned>(box[0] * stride_bytes[0]); }
};
static_assert(sizeof(TensorMap) <= 128);

/// The driver's function of that name, which checks its arguments as cuda.h describes; or null.
void* find_driver_function(const char* name);

}  // namespace emulator
