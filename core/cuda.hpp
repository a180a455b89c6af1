// Error checks and ownership for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace convtune {

/// Throws OutOfMemory or DeviceFault unless `status` is success. `doing` completes "while ...".
void check_cuda(cudaError_t status, std::string_view doing);

template <auto Destroy>
struct Destroyer {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

/// Owns a C library's handle.
template <class Handle, auto Destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Destroy>>;

using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

/// "13.0" for 13000.
std::string cuda_release(int number);

/// Creates no CUDA context.
int gpu_attribute(cudaDeviceAttr attribute, int gpu_index);

Stream make_stream();
Event make_event();

/// A driver function, found through the runtime so that the program starts on a machine with no driver.
void* driver_function(const char* name);

}  // namespace convtune
