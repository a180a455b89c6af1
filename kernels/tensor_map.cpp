#include "kernels/tensor_map.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "core/cuda.hpp"
#include "core/error.hpp"
#include "kernels/arguments.hpp"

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
        type(element == DataType::tf32 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32
             : has_eight_bits(element) ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                       : CU_TENSOR_MAP_DATA_TYPE_UINT16) {}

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

/// The corners of the windows along one axis, from `lower` to `size + upper`, and how far a tap lies from its corner.
struct Im2colAxis {
  std::int64_t size;
  std::int64_t lower;
  std::int64_t upper;
  std::int64_t stride;
  std::int64_t farthest_tap;

  Im2colAxis(const Problem& problem, const Axis& axis) {
    const TapWalk walk = tap_walk(problem, axis);
    size = walk.is_backwards ? axis.output() : axis.size;
    lower = walk.least_offset();
    upper = walk.is_backwards ? lower + ceil_div(axis.size, axis.stride) - size : axis.pad_end - (axis.reach() - 1);
    stride = walk.input_stride();
    farthest_tap = walk.most_offset() - lower;
  }
};

/// From the fastest to the slowest.
std::span<const Axis Problem::* const> im2col_axes(const Problem& problem) {
  static constexpr std::array<const Axis Problem::*, 3> kAxes{&Problem::w, &Problem::h, &Problem::d};
  return std::span(kAxes).first(problem.is_3d() ? 3 : 2);
}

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
  // An instruction has 16 bits for the taps' offsets of all axes, and the map as many for each corner. CUTLASS keeps
  // the offsets of three axes under 31.
  const std::int64_t corner_limit = problem.is_3d() ? 16 : 128;
  const std::int64_t farthest_tap = problem.is_3d() ? 30 : 255;
  for (const auto member : im2col_axes(problem)) {
    const Im2colAxis axis(problem, problem.*member);
    if (axis.stride > 8) return "TMA takes strides up to 8";
    if (std::min(axis.lower, axis.upper) < -corner_limit || std::max(axis.lower, axis.upper) >= corner_limit ||
        axis.farthest_tap > farthest_tap)
      return fmt::format("TMA takes padding and filter spans up to about {}", corner_limit);
  }
  return std::nullopt;
}

CUtensorMap im2col_map(const void* input, const Problem& problem, std::int64_t pitch, int channels, int pixels) {
  static const auto encode =
      reinterpret_cast<decltype(&cuTensorMapEncodeIm2col)>(driver_function("cuTensorMapEncodeIm2col"));
  MappedTensor mapped(problem.dtype);
  mapped.add(problem.input_channels(), pitch);
  std::array<int, 3> lower{};
  std::array<int, 3> upper{};
  std::array<cuuint32_t, kMaxMapRank> steps{1, 1, 1, 1, 1};
  for (std::size_t i = 0; const auto member : im2col_axes(problem)) {
    const Im2colAxis axis(problem, problem.*member);
    mapped.add(axis.size, axis.size);
    lower.at(i) = static_cast<int>(axis.lower);
    upper.at(i) = static_cast<int>(axis.upper);
    steps.at(++i) = static_cast<cuuint32_t>(axis.stride);
  }
  mapped.add(problem.n, problem.n);
  CUtensorMap map{};
  const CUresult status =
      encode(&map, mapped.type, mapped.rank, const_cast<void*>(input), mapped.sizes.data(), mapped.stride_bytes.data(),
             lower.data(), upper.data(), static_cast<cuuint32_t>(channels), static_cast<cuuint32_t>(pixels),
             steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_for(channels * element_bytes(problem.dtype)),
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return finished(map, status, mapped);
}

}  // namespace convtune
