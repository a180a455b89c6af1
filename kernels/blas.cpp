#include "kernels/blas.hpp"

#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "core/error.hpp"

namespace convtune {
namespace {

// What cuBLAS recommends for Hopper. Without it, a captured product would allocate inside the graph.
constexpr std::size_t kBlasScratchBytes = std::size_t{32} << 20;

void* cublas_library() {
  static void* const library = [] {
    void* loaded = dlopen(fmt::format("libcublas.so.{}", CUBLAS_VER_MAJOR).c_str(), RTLD_LAZY | RTLD_GLOBAL);
    if (loaded == nullptr)
      throw MachineError(fmt::format("cannot load cuBLAS: {}. Put its folder in LD_LIBRARY_PATH", dlerror()));
    return loaded;
  }();
  return library;
}

template <class Function>
Function* cublas_function(const char* name) {
  void* function = dlsym(cublas_library(), name);
  if (function == nullptr) throw MachineError(fmt::format("cuBLAS lacks {}: update it", name));
  return reinterpret_cast<Function*>(function);
}

/// Each use looks its function up once.
#define CONVTUNE_CUBLAS(name)                                             \
  [] {                                                                    \
    static auto* const function = cublas_function<decltype(name)>(#name); \
    return function;                                                      \
  }()

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const auto message = fmt::format("cuBLAS: {}", CONVTUNE_CUBLAS(cublasGetStatusString)(status));
  if (status == CUBLAS_STATUS_EXECUTION_FAILED) throw DeviceFault(message);
  throw Unsupported(message);
}

}  // namespace

void load_cublas() { cublas_library(); }

std::string cublas_version() {
  const auto property = [](libraryPropertyType type) {
    int value = 0;
    CONVTUNE_CUBLAS(cublasGetProperty)(type, &value);
    return value;
  };
  return fmt::format("{}.{}.{}", property(MAJOR_VERSION), property(MINOR_VERSION), property(PATCH_LEVEL));
}

ProviderInfo with_cublas_version(ProviderInfo outline) {
  outline.versions["cublas"] = cublas_version();
  return outline;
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
  cublasHandle_t handle = nullptr;
  check_cublas(CONVTUNE_CUBLAS(cublasCreate_v2)(&handle));
  handle_ = {handle, CONVTUNE_CUBLAS(cublasDestroy_v2)};
  CONVTUNE_CUBLAS(cublasSetMathMode)(handle_.get(), CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

/// Only cuBLASLt has fp8. It comes with cuBLAS, and takes the same handle.
void Blas::multiply_eight_bits(const Gemm& gemm, cudaStream_t stream) const {
  const bool is_whole = gemm.type == DataType::int8;
  cublasLtMatmulDescOpaque_t product{};
  check_cublas(CONVTUNE_CUBLAS(cublasLtMatmulDescInit_internal)(&product, sizeof product,
                                                                is_whole ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
                                                                is_whole ? CUDA_R_32I : CUDA_R_32F));
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    check_cublas(CONVTUNE_CUBLAS(cublasLtMatmulDescSetAttribute)(&product, name, &value, sizeof value));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  if (!is_whole) set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, std::int8_t{1});
  const auto layout = [](cudaDataType type, std::int64_t rows, std::int64_t columns, const Gemm::Matrix& matrix) {
    cublasLtMatrixLayoutOpaque_t made{};
    check_cublas(
        CONVTUNE_CUBLAS(cublasLtMatrixLayoutInit_internal)(&made, sizeof made, type, static_cast<std::uint64_t>(rows),
                                                           static_cast<std::uint64_t>(columns), matrix.leading));
    return made;
  };
  const cudaDataType operand_type = is_whole ? CUDA_R_8I : CUDA_R_8F_E4M3;
  auto a = layout(operand_type, gemm.k, gemm.m, gemm.a);
  auto b = layout(operand_type, gemm.k, gemm.n, gemm.b);
  auto c = layout(is_whole ? CUDA_R_32I : CUDA_R_16BF, gemm.m, gemm.n, gemm.c);
  constexpr std::int32_t whole_one = 1;
  check_cublas(CONVTUNE_CUBLAS(cublasLtMatmul)(
      reinterpret_cast<cublasLtHandle_t>(handle_.get()), &product, is_whole ? &whole_one : scale_factor(gemm.type, 1),
      gemm.a.data, &a, gemm.b.data, &b, scale_factor(gemm.type, 0), gemm.c.data, &c, const_cast<void*>(gemm.c.data), &c,
      nullptr, scratch_.get(), kBlasScratchBytes, stream));
}

void Blas::multiply(const Gemm& gemm, cudaStream_t stream) const {
  if (has_eight_bits(gemm.type)) {
    multiply_eight_bits(gemm, stream);
    return;
  }
  constexpr std::array storage_types{CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F, CUDA_R_64F};
  constexpr std::array compute_types{CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32,
                                     CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F};
  const auto storage = storage_types.at(static_cast<std::size_t>(gemm.type));
  const auto operation = [](const Gemm::Matrix& matrix) { return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; };

  const auto product = CONVTUNE_CUBLAS(cublasGemmStridedBatchedEx_64);
  check_cublas(CONVTUNE_CUBLAS(cublasSetStream_v2)(handle_.get(), stream));
  check_cublas(CONVTUNE_CUBLAS(cublasSetWorkspace_v2)(handle_.get(), scratch_.get(),
                                                      kBlasScratchBytes));  // setting the stream resets it
  check_cublas(product(handle_.get(), operation(gemm.a), operation(gemm.b), gemm.m, gemm.n, gemm.k,
                       scale_factor(gemm.type, 1), gemm.a.data, storage, gemm.a.leading, gemm.a.batch_stride,
                       gemm.b.data, storage, gemm.b.leading, gemm.b.batch_stride, scale_factor(gemm.type, 0),
                       const_cast<void*>(gemm.c.data), storage, gemm.c.leading, gemm.c.batch_stride, gemm.batch,
                       compute_types.at(static_cast<std::size_t>(gemm.type)), CUBLAS_GEMM_DEFAULT));
}

}  // namespace convtune
