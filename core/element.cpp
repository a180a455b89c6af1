#include "core/element.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace convtune {

double load_element(const void* tensor, std::int64_t index, DataType type) {
  switch (type) {
    case DataType::fp16:
      return __half2float(static_cast<const __half*>(tensor)[index]);
    case DataType::bf16:
      return __bfloat162float(static_cast<const __nv_bfloat16*>(tensor)[index]);
    case DataType::fp64:
      return static_cast<const double*>(tensor)[index];
    case DataType::fp8:
      return static_cast<float>(static_cast<const __nv_fp8_e4m3*>(tensor)[index]);
    case DataType::int8:
      return static_cast<const std::int8_t*>(tensor)[index];
    default:
      return static_cast<const float*>(tensor)[index];
  }
}

void store_element(void* tensor, std::int64_t index, DataType type, double value) {
  switch (type) {
    case DataType::fp16:
      static_cast<__half*>(tensor)[index] = __double2half(value);
      break;
    case DataType::bf16:
      static_cast<__nv_bfloat16*>(tensor)[index] = __double2bfloat16(value);
      break;
    case DataType::fp64:
      static_cast<double*>(tensor)[index] = value;
      break;
    case DataType::fp8:
      static_cast<__nv_fp8_e4m3*>(tensor)[index] = __nv_fp8_e4m3(value);
      break;
    case DataType::int8:
      static_cast<std::int8_t*>(tensor)[index] =
          static_cast<std::int8_t>(std::isnan(value) ? 0 : std::nearbyint(std::clamp(value, -128.0, 127.0)));
      break;
    default:
      static_cast<float*>(tensor)[index] = static_cast<float>(value);
  }
}

double rounded_to(DataType type, double value) {
  alignas(double) std::array<unsigned char, sizeof(double)> element{};
  store_element(element.data(), 0, type, value);
  return load_element(element.data(), 0, type);
}

}  // namespace convtune
