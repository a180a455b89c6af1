#pragma once

#include <array>
#include <string>

#include "core/cuda.hpp"
#include "core/provider.hpp"

namespace convtune {

/// Each part of a workspace starts at a multiple of this.
inline constexpr std::int64_t kWorkspacePartBytes = 256;

/// Makes room for `bytes` after the `total` so far, and returns where that starts.
inline std::int64_t append_room(std::int64_t& total, std::int64_t bytes) {
  if (bytes == 0) return total;
  const std::int64_t start = round_up(total, kWorkspacePartBytes);
  total = start + bytes;
  return start;
}

/// The entry point of every source of kernels/.
inline constexpr const char* kKernelEntry = "convolve";

struct LaunchShape {
  dim3 grid;
  int threads = 0;
  int shared_bytes = 0;
  int cluster = 1;
  bool dependent_launch = false;
};

/// One function of a cubin, loaded on the current GPU.
class Kernel {
 public:
  Kernel(std::string cubin, const char* name, int shared_bytes = 0);

  /// The arguments' types must be exactly those of the kernel's parameters.
  template <class... Arguments>
  void launch(const LaunchShape& shape, cudaStream_t stream, const Arguments&... arguments) const {
    std::array<void*, sizeof...(Arguments) + 1> pointers{const_cast<void*>(static_cast<const void*>(&arguments))...};
    launch_with(shape, stream, pointers.data());
  }

 private:
  void launch_with(const LaunchShape& shape, cudaStream_t stream, void** arguments) const;

  std::string cubin_;  ///< the driver may read it as late as the first launch
  Owned<cudaLibrary_t, cudaLibraryUnload> library_;
  cudaKernel_t function_ = nullptr;
};

}  // namespace convtune
