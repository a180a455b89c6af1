#include "providers/emulator/tensor_map.hpp"

#include <cuda.h>

#include <cstring>
#include <string_view>

namespace emulator {
namespace {

CUresult store_if_valid(CUtensorMap* target, TensorMap map, CUtensorMapDataType type, const cuuint64_t* sizes,
                        const cuuint64_t* strides, CUtensorMapSwizzle swizzle) {
  map.stride_bytes[0] = type == CU_TENSOR_MAP_DATA_TYPE_UINT8 ? 1 : type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2 : 4;
  map.rounds_to_tf32 = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  // The driver also takes narrower rows, which our kernels do not use.
  bool is_valid = reinterpret_cast<std::uintptr_t>(map.tensor) % 16 == 0 && map.row_bytes() == 16U << swizzle;
  for (std::size_t i = 0; i < map.rank; ++i) {
    map.sizes.at(i) = static_cast<std::int32_t>(sizes[i]);
    if (i > 0) map.stride_bytes.at(i) = static_cast<std::int64_t>(strides[i - 1]);
    is_valid = is_valid && sizes[i] > 0 && (i == 0 || strides[i - 1] % 16 == 0);
  }
  std::memcpy(target, &map, sizeof map);
  return is_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult encode_tiled(CUtensorMap* target, CUtensorMapDataType type, cuuint32_t rank, void* tensor,
                      const cuuint64_t* sizes, const cuuint64_t* strides, const cuuint32_t* box,
                      const cuuint32_t* /*steps*/, CUtensorMapInterleave /*interleave*/, CUtensorMapSwizzle swizzle,
                      CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill /*fill*/) {
  TensorMap map{.tensor = static_cast<char*>(tensor), .box = {1, 1, 1, 1, 1}, .rank = static_cast<std::uint8_t>(rank)};
  for (std::size_t i = 0; i < rank; ++i) {
    if (box[i] < 1 || box[i] > 256) return CUDA_ERROR_INVALID_VALUE;
    map.box.at(i) = static_cast<std::int16_t>(box[i]);
  }
  return store_if_valid(target, map, type, sizes, strides, swizzle);
}

CUresult encode_im2col(CUtensorMap* target, CUtensorMapDataType type, cuuint32_t rank, void* tensor,
                       const cuuint64_t* sizes, const cuuint64_t* strides, const int* lower, const int* upper,
                       cuuint32_t channels, cuuint32_t pixels, const cuuint32_t* steps,
                       CUtensorMapInterleave /*interleave*/, CUtensorMapSwizzle swizzle,
                       CUtensorMapL2promotion /*promotion*/, CUtensorMapFloatOOBfill /*fill*/) {
  if (rank < 4 || rank > 5 || pixels > 1024) return CUDA_ERROR_INVALID_VALUE;
  TensorMap map{.tensor = static_cast<char*>(tensor),
                .box = {static_cast<std::int16_t>(channels), static_cast<std::int16_t>(pixels), 1, 1, 1},
                .rank = static_cast<std::uint8_t>(rank)};
  const int limit = rank == 4 ? 128 : 16;
  for (std::size_t i = 0; i + 2 < rank; ++i) {
    const bool is_empty = static_cast<std::int64_t>(sizes[i + 1]) + upper[i] <= lower[i];
    if (lower[i] < -limit || lower[i] >= limit || upper[i] < -limit || upper[i] >= limit || steps[i + 1] > 8 ||
        is_empty)
      return CUDA_ERROR_INVALID_VALUE;
    map.lower.at(i) = static_cast<std::int16_t>(lower[i]);
    map.upper.at(i) = static_cast<std::int16_t>(upper[i]);
    map.steps.at(i) = static_cast<std::int16_t>(steps[i + 1]);
  }
  return store_if_valid(target, map, type, sizes, strides, swizzle);
}

}  // namespace

void* find_driver_function(const char* name) {
  if (name == std::string_view("cuTensorMapEncodeTiled")) return reinterpret_cast<void*>(encode_tiled);
  return name == std::string_view("cuTensorMapEncodeIm2col") ? reinterpret_cast<void*>(encode_im2col) : nullptr;
}

}  // namespace emulator
