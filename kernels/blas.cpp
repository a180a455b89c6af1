#include "kernels/blas.hpp"

#include <cublas_v2.h>
#include <fmt/format.h>

#include "core/error.hpp"

namespace convtune {
namespace {

// What cuBLAS recommends for Hopper. Without it, a captured product would allocate inside the graph.
constexpr std::size_t kBlasScratchBytes = std::size_t{32} << 20;

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const auto message = fmt::format("cuBLAS: {}", cublasGetStatusString(status));
  if (status == CUBLAS_STATUS_EXECUTION_FAILED) throw DeviceFault(message);
  throw Unsupported(message);
}

}  // namespace

std::string cublas_version() {
  const auto property = [](libraryPropertyType type) {
    int value = 0;
    cublasGetProperty(type, &value);
    return value;
  };
  return fmt::format("{}.{}.{}", property(MAJOR_VERSION), property(MINOR_VERSION), property(PATCH_LEVEL));
}

const void* scale_factor(DataType type, std::size_t value) {
  static constexpr std::array<float, 2> kFloats{0, 1};
  static constexpr std::array<double, 2> kDoubles{0, 1};
  return type == DataType::fp64 ? static_cast<const void*>(&kDoubles.at(value)) : &kFloats.at(value);
}

Blas::Blas() {
  void* scratch = nullptr;
  check_cuda(cudaMalloc(&scratch, kBlasScratchBytes), "allocating cuBLAS's scratch memory");
  scratch_.reset(scratch);
  check_cublas(cublasCreate(&handle_));
  cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

Blas::~Blas() { cublasDestroy(handle_); }

void Blas::multiply(const Gemm& gemm, cudaStream_t stream) const {
  constexpr std::array storage_types{CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, CUDA_R_64F};
  constexpr std::array compute_types{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32,
                                     CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F};
  const auto storage = storage_types.at(static_cast<std::size_t>(gemm.type));
  const auto operation = [](const Gemm::Matrix& matrix) { return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };

  check_cublas(cublasSetStream(handle_, stream));
  check_cublas(cublasSetWorkspace(handle_, scratch_.get(), kBlasScratchBytes));  // setting the stream resets it
  check_cublas(cublasGemmStridedBatchedEx_64(
      handle_, operation(gemm.a), operation(gemm.b), gemm.m, gemm.n, gemm.k, scale_factor(gemm.type, 1), gemm.a.data,
      storage, gemm.a.leading, gemm.a.batch_stride, gemm.b.data, storage, gemm.b.leading, gemm.b.batch_stride,
      scale_factor(gemm.type, 0), const_cast<void*>(gemm.c.data), storage, gemm.c.leading, gemm.c.batch_stride,
      gemm.batch, compute_types.at(static_cast<std::size_t>(gemm.type)), CUBLAS_GEMM_DEFAULT));
}

}  // namespace convtune
