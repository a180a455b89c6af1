#pragma once

#include <string>

#include "core/cuda.hpp"
#include "core/measurement.hpp"

struct cublasContext;

namespace convtune {

/// cuBLAS takes 150 MB once it is loaded, so that waits until something needs it. Throws MachineError.
void load_cublas();

/// "13.1.0".
std::string cublas_version();
ProviderInfo with_cublas_version(ProviderInfo outline);

/// 0 or 1, in the type that cuBLAS and cuDNN take their alpha and beta in.
const void* scale_factor(DataType type, std::size_t value);

/// A batch of column-major products, c (m x n) = a (m x k) * b (k x n). Sizes are in elements. An 8-bit product is
/// a single one, with `a` transposed, and its `c` holds int32, or for fp8, bf16.
struct Gemm {
  struct Matrix {
    const void* data;
    std::int64_t leading;
    std::int64_t batch_stride = 0;
    bool transposed = false;
  };

  DataType type;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  std::int64_t batch;
  Matrix a;
  Matrix b;
  Matrix c;
};

/// cuBLAS on the current GPU, summing in at least fp32 throughout, but for fp8, which takes its fastest way.
class Blas {
 public:
  Blas();

  /// Throws Unsupported if cuBLAS refuses.
  void multiply(const Gemm& gemm, cudaStream_t stream) const;

 private:
  void multiply_eight_bits(const Gemm& gemm, cudaStream_t stream) const;

  Owned<void*, cudaFree> scratch_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace convtune
