// usage: current_gpu_probe CURRENT WANTED [GPU_WITH_A_CONTEXT...]
// Visits a GPU on a stand-in for CUDA's runtime. Prints the current GPU during and after, then those with a context.
#include <iostream>
#include <set>

#include "current_gpu.hh"

namespace {

int current = 0;
std::set<int> contexts;

CUresult get_state(CUdevice device, unsigned* /*flags*/, int* is_active) {
  *is_active = static_cast<int>(contexts.count(device));
  return CUDA_SUCCESS;
}

}  // namespace

cudaError_t cudaGetDevice(int* device) {
  *device = current;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  contexts.insert(current = device);
  return cudaSuccess;
}

const char* cudaGetErrorString(cudaError_t /*error*/) { return ""; }

cudaError_t cudaGetDriverEntryPointByVersion(const char* symbol, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, cudaDriverEntryPointQueryResult* /*found*/) {
  if (std::string(symbol) == "cuDevicePrimaryCtxGetState") *function = reinterpret_cast<void*>(&get_state);
  return cudaSuccess;
}

int main(int count, char** arguments) {
  current = std::stoi(arguments[1]);
  for (int i = 3; i < count; ++i) contexts.insert(std::stoi(arguments[i]));
  {
    const convtune_python::CurrentGpu gpu(std::stoi(arguments[2]));
    std::cout << current;
  }
  std::cout << ' ' << current << ':';
  for (const int device : contexts) std::cout << ' ' << device;
}
