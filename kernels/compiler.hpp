#pragma once

#include <vector>

#include "core/background.hpp"
#include "core/embedded.hpp"
#include "kernels/disk_cache.hpp"

namespace convtune {

/// The .cuh files of kernels/.
std::span<const EmbeddedFile> kernel_sources();

/// "13.0".
std::string nvrtc_version();

/// Compiles CUDA source with NVRTC for one GPU architecture, on all cores. It needs no GPU.
class Compiler {
 public:
  /// `capability` is 90 for compute capability 9.0. Sources may include kernel_sources() and `more_headers`.
  Compiler(int capability, std::filesystem::path cache_folder, std::span<const EmbeddedFile> more_headers = {});

  /// Queues the source and returns.
  void start(const std::string& source, Need need);

  /// The cubin. Throws Unsupported, with the compiler's message, if the source does not compile.
  std::string compile(const std::string& source);

 private:
  std::string load_or_compile(const std::string& source);

  std::vector<std::string> options_;
  std::vector<EmbeddedFile> headers_;
  std::string key_prefix_;
  DiskCache disk_;
  Background<std::string> cubins_;
};

}  // namespace convtune
