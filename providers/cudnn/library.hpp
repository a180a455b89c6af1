// What the legacy and graph providers share.
#pragma once

#include <cudnn.h>

#include <deque>
#include <mutex>

#include "core/cuda.hpp"
#include "core/measurement.hpp"

namespace convtune {

/// Of the library that was loaded, not of its headers: "9.19.0".
std::string cudnn_version();

/// cuDNN runs some plans through cuBLAS, and compiles others with NVRTC.
ProviderInfo cudnn_provider_outline(std::string name);

/// Throws Unsupported or OutOfMemory, with cuDNN's own explanation, unless `status` is success. cuDNN reports a plan
/// that it cannot launch in the same way as a dead context; the caller's next wait on the stream tells them apart.
void check_cudnn(cudnnStatus_t status);

/// A handle on the current GPU, created when first asked for.
class CudnnHandle {
 public:
  /// Throws MachineError if cuDNN does not start.
  cudnnHandle_t get();
  cudnnHandle_t on(cudaStream_t stream);

 private:
  Owned<cudnnHandle_t, cudnnDestroy> handle_;
  cudaStream_t stream_ = nullptr;
};

/// cuDNN forbids two threads to use one handle at once. Each lives as long as the pool, since a plan refers to the one
/// that built it.
class CudnnHandlePool {
 public:
  using Loan = std::unique_ptr<CudnnHandle, std::function<void(CudnnHandle*)>>;

  /// One that nobody else has until the loan ends. Any thread may ask.
  Loan borrow();

 private:
  std::mutex mutex_;
  std::deque<CudnnHandle> handles_;
  std::vector<CudnnHandle*> idle_;
};

cudnnDataType_t storage_type(DataType type);
/// Of the sums, and of the steps' arithmetic.
cudnnDataType_t compute_type(DataType type);
cudnnDataType_t step_type(DataType type);

}  // namespace convtune
