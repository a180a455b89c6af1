// Makes a GPU the thread's current one for a while.
#pragma once

#include <convtune/convtune.h>
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace convtune_python {

/// Like api::Error, it holds no Python object, so it can be thrown without the GIL.
struct UnusableGpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class CurrentGpu {
 public:
  explicit CurrentGpu(std::int32_t device) {
    int current = 0;
    if (device == CONVTUNE_DEVICE_CPU) return;
    if (cudaGetDevice(&current) != cudaSuccess) current = device;
    // Even if it is current already: a new thread, such as autograd's, has no context until this call.
    if (const cudaError_t error = cudaSetDevice(device); error != cudaSuccess)
      throw UnusableGpu("cannot use GPU " + std::to_string(device) + ": " + cudaGetErrorString(error));
    if (current != device) previous_ = current;
  }
  /// A thread that never chose a GPU reports number 0. Going back to it would make a context there, which takes
  /// hundreds of megabytes of a GPU that may be another process's.
  ~CurrentGpu() {
    if (previous_ >= 0 && has_context(previous_)) cudaSetDevice(previous_);
  }
  CurrentGpu(const CurrentGpu&) = delete;
  CurrentGpu& operator=(const CurrentGpu&) = delete;

 private:
  static bool has_context(int device) {
    static const auto get_state = [] {
      constexpr unsigned kSignaturesOfCuda12 = 12000;
      void* function = nullptr;
      cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &function, kSignaturesOfCuda12, cudaEnableDefault,
                                       nullptr);
      return reinterpret_cast<decltype(&cuDevicePrimaryCtxGetState)>(function);
    }();
    unsigned flags = 0;
    int is_active = 0;
    return get_state == nullptr || get_state(device, &flags, &is_active) != CUDA_SUCCESS || is_active != 0;
  }

  int previous_ = -1;
};

}  // namespace convtune_python
