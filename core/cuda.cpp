#include "core/cuda.hpp"

#include <fmt/format.h>

#include "core/error.hpp"

namespace convtune {

void check_cuda(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next library to ask would take this error for its own
  const auto message = fmt::format("{} while {}", cudaGetErrorString(status), doing);
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(message);
  throw DeviceFault(message);
}

std::string cuda_release(int number) { return fmt::format("{}.{}", number / 1000, number % 1000 / 10); }

int gpu_attribute(cudaDeviceAttr attribute, int gpu_index) {
  int value = 0;
  check_cuda(cudaDeviceGetAttribute(&value, attribute, gpu_index), "reading the GPU's properties");
  return value;
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check_cuda(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check_cuda(cudaEventCreate(&event), "creating an event");
  return Event(event);
}

void* driver_function(const char* name) {
  constexpr unsigned kSignaturesOfCuda12 = 12000;
  void* function = nullptr;
  check_cuda(cudaGetDriverEntryPointByVersion(name, &function, kSignaturesOfCuda12, cudaEnableDefault, nullptr),
             "looking up a driver function");
  if (function == nullptr) throw MachineError(fmt::format("the driver lacks {}: update it", name));
  return function;
}

}  // namespace convtune
