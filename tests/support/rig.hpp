#pragma once

#include "bench/verifier.hpp"

namespace convtune {

/// A device with its memory and verifier, in this process.
struct Rig {
  explicit Rig(std::optional<int> gpu_index)
      : device(query_device(gpu_index)),
        compiler(device.capability, default_kernel_cache_folder(), bench_sources()),
        backend(gpu_index ? make_gpu_backend(device, compiler) : make_cpu_backend(device)),
        arena(*backend) {}

  Verdict verify(const Problem& problem, const Plan& plan) {
    arena.load(problem, 1);
    return Verifier(*backend, arena).verify(plan);
  }

  std::vector<char> download(const void* tensor, std::int64_t bytes) const {
    std::vector<char> copy(static_cast<std::size_t>(bytes));
    backend->copy(copy.data(), tensor, bytes);
    return copy;
  }

  Device device;
  Compiler compiler;
  std::unique_ptr<Backend> backend;
  Arena arena;
};

}  // namespace convtune
