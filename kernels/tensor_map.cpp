#include "kernels/tensor_map.hpp"

#include <fmt/format.h>

#include <array>

#include "core/cuda.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::size_t kMaxMapRank = 5;

struct MappedTensor {
  cuuint32_t rank = 0;
  std::array<cuuint64_t, kMaxMapRank> sizes{};
  std::array<cuuint64_t, kMaxMapRank> stride_bytes{};  ///< of the next dimension
  cuuint64_t step_bytes;                               ///< of the dimension to be added
  cuuint64_t bytes = step_bytes;                       ///< from the first element to the last
  CUtensorMapDataType type;

  explicit MappedTensor(DataType element)
      : step_bytes(static_cast<cuuint64_t>(element_bytes(element))),
        type(element == DataType::tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16) {}

  void add(std::int64_t size, std::int64_t pitch) {
    sizes.at(rank) = static_cast<cuuint64_t>(size);
    bytes += static_cast<cuuint64_t>(size - 1) * step_bytes;
    step_bytes *= static_cast<cuuint64_t>(pitch);
    stride_bytes.at(rank++) = step_bytes;
  }
};

CUtensorMapSwizzle swizzle_for(int row_bytes) {
  if (row_bytes == 128) return CU_TENSOR_MAP_SWIZZLE_128B;
  return row_bytes == 64 ? CU_TENSOR_MAP_SWIZZLE_64B : CU_TENSOR_MAP_SWIZZLE_32B;
}

CUtensorMap finished(CUtensorMap& map, CUresult status, const MappedTensor& tensor) {
  if (status != CUDA_SUCCESS) {
    throw Unsupported(fmt::format("the driver refused a tensor map (error {})", static_cast<int>(status)));
  }
  // Drivers up to CUDA 13.1 set a descriptor bit that is valid only for tensors of 128 KiB or more. CUTLASS and Triton
  // clear it too.
  static const bool is_affected = [] {
    int driver = 0;
    return cudaDriverGetVersion(&driver) == cudaSuccess && driver <= 13010;
  }();
  if (is_affected && tensor.bytes < cuuint64_t{128} * 1024) map.opaque[1] &= ~(cuuint64_t{1} << 21);
  return map;
}

int upper_corner(const Axis& axis) { return static_cast<int>(axis.pad_end - (axis.reach() - 1)); }

}  // namespace

CUtensorMap tiled_map(DataType type, const void* tensor, std::initializer_list<BoxedDimension> dimensions) {
  static const auto encode =
      reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(driver_function("cuTensorMapEncodeTiled"));
  constexpr std::array<cuuint32_t, kMaxMapRank> steps{1, 1, 1, 1, 1};
  MappedTensor mapped(type);
  std::array<cuuint32_t, kMaxMapRank> box{};
  for (const auto& dimension : dimensions) {
    box.at(mapped.rank) = static_cast<cuuint32_t>(dimension.box);
    mapped.add(dimension.size, dimension.pitch);
  }
  CUtensorMap map{};
  const CUresult status = encode(&map, mapped.type, mapped.rank, const_cast<void*>(tensor), mapped.sizes.data(),
                                 mapped.stride_bytes.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                 swizzle_for(dimensions.begin()->box * element_bytes(type)),
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return finished(map, status, mapped);
}

std::optional<std::string> find_im2col_obstacle(const Problem& problem) {
  for (const Axis& axis : {problem.h, problem.w}) {
    if (axis.stride > 8) return "TMA takes strides up to 8";
    if (axis.pad > 128 || axis.reach() > 256 || upper_corner(axis) < -128 || upper_corner(axis) > 127) {
      return "TMA takes padding and filter spans up to about 128";
    }
  }
  return std::nullopt;
}

CUtensorMap im2col_map(const void* x, const Problem& problem, std::int64_t pitch, int channels, int pixels) {
  static const auto encode =
      reinterpret_cast<decltype(&cuTensorMapEncodeIm2col)>(driver_function("cuTensorMapEncodeIm2col"));
  MappedTensor mapped(problem.dtype);
  mapped.add(problem.c, pitch);
  for (const auto size : {problem.w.size, problem.h.size, problem.n}) mapped.add(size, size);
  const std::array lower{static_cast<int>(-problem.w.pad), static_cast<int>(-problem.h.pad)};
  const std::array upper{upper_corner(problem.w), upper_corner(problem.h)};
  const std::array<cuuint32_t, 4> steps{1, static_cast<cuuint32_t>(problem.w.stride),
                                        static_cast<cuuint32_t>(problem.h.stride), 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, mapped.type, mapped.rank, const_cast<void*>(x), mapped.sizes.data(), mapped.stride_bytes.data(),
             lower.data(), upper.data(), static_cast<cuuint32_t>(channels), static_cast<cuuint32_t>(pixels),
             steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_for(channels * element_bytes(problem.dtype)),
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return finished(map, status, mapped);
}

}  // namespace convtune
