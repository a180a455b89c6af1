#pragma once

#include <vector>

#include "core/background.hpp"
#include "core/embedded.hpp"
#include "core/error.hpp"
#include "kernels/disk_cache.hpp"

namespace convtune {

/// The .cuh files of kernels/.
std::span<const EmbeddedFile> kernel_sources();

/// "13.0".
std::string nvrtc_version();

/// By a key that holds the source and all else that the cubin depends on.
using Cubins = std::map<std::string, std::string>;

/// A kernel is needed that is not compiled yet, and compiling is forbidden.
struct NotCompiled : Unsupported {
  using Unsupported::Unsupported;
};

/// What these point to must outlive the compiler.
struct CompilerOptions {
  const Cubins* bundled = nullptr;  ///< looked at before the disk
  bool may_compile = true;
  std::vector<std::string>* started = nullptr;  ///< is given each source that `start` is, by the thread that calls it
};

/// Compiles CUDA source with NVRTC for one GPU architecture, on all cores. It needs no GPU.
class Compiler {
 public:
  /// `capability` is 90 for compute capability 9.0. Sources may include kernel_sources() and `more_headers`.
  Compiler(int capability, std::filesystem::path cache_folder, std::span<const EmbeddedFile> more_headers = {},
           CompilerOptions use = {});

  /// Queues the source and returns.
  void start(const std::string& source, Need need);

  /// The cubin. Throws Unsupported, with the compiler's message, if the source does not compile, and NotCompiled.
  std::string compile(const std::string& source);

  /// `more_headers` count only for a source that names one, so programs with different ones share their kernels.
  std::string key_of(const std::string& source) const;

 private:
  std::optional<std::string> load(const std::string& key) const;
  std::string load_or_compile(const std::string& source);

  CompilerOptions use_;
  std::vector<std::string> options_;
  std::vector<EmbeddedFile> headers_;
  std::string key_prefix_;
  std::string more_headers_key_;
  DiskCache disk_;
  Background<std::string> cubins_;
};

}  // namespace convtune
