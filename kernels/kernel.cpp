#include "kernels/kernel.hpp"

namespace convtune {

Kernel::Kernel(std::string cubin, const char* name, int shared_bytes) : cubin_(std::move(cubin)) {
  cudaLibrary_t library = nullptr;
  check_cuda(cudaLibraryLoadData(&library, cubin_.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
             "loading a kernel");
  library_.reset(library);
  check_cuda(cudaLibraryGetKernel(&function_, library, name), "finding a kernel's entry");
  check_cuda(cudaFuncSetAttribute(function_, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
             "reserving a kernel's shared memory");
}

void Kernel::launch_with(const LaunchShape& shape, cudaStream_t stream, void** arguments) const {
  std::array<cudaLaunchAttribute, 2> attributes{};
  cudaLaunchConfig_t config{.gridDim = shape.grid,
                            .blockDim = dim3(static_cast<unsigned>(shape.threads)),
                            .dynamicSmemBytes = static_cast<std::size_t>(shape.shared_bytes),
                            .stream = stream,
                            .attrs = attributes.data()};
  if (shape.dependent_launch) {
    auto& attribute = attributes.at(config.numAttrs++);
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
  }
  if (shape.cluster > 1) {
    auto& attribute = attributes.at(config.numAttrs++);
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {static_cast<unsigned>(shape.cluster), 1, 1};
  }
  check_cuda(cudaLaunchKernelExC(&config, function_, arguments), "launching a kernel");
}

}  // namespace convtune
