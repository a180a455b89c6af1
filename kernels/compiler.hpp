#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "core/background.hpp"
#include "core/embedded.hpp"
#include "core/error.hpp"
#include "kernels/code_digest.hpp"
#include "kernels/disk_cache.hpp"
#include "kernels/kernel.hpp"

namespace convtune {

/// "13.0".
std::string nvrtc_version();

/// The compute capabilities that it compiles for, lowest first: 90 for 9.0.
std::vector<int> nvrtc_capabilities();

/// Why it cannot compile for this one, and what to do; nothing if it can.
std::optional<std::string> find_nvrtc_gap(int capability);

/// The cubin of a source that may include kernel_sources() and `more_headers`. Throws Unsupported, with NVRTC's
/// message.
std::string run_nvrtc(int capability, const std::string& source, std::span<const EmbeddedFile> more_headers);

/// Has that done somewhere else, with the compiler's own headers.
using OuterCompiler = std::function<std::string(int capability, const std::string& source)>;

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
  std::size_t kept_kernels = 16;                ///< that stay loaded with no plan, for the next one
  OuterCompiler outer;
};

/// Compiles CUDA source with NVRTC for one GPU architecture, in the background. It needs no GPU.
class Compiler {
 public:
  /// `capability` is 90 for compute capability 9.0. Sources may include kernel_sources() and `more_headers`.
  Compiler(int capability, std::filesystem::path cache_folder, std::span<const EmbeddedFile> more_headers = {},
           CompilerOptions use = {});

  /// Queues the source and returns.
  void start(const std::string& source, Need need);

  /// The cubin. Throws Unsupported, with the compiler's message, if the source does not compile, and NotCompiled.
  std::string compile(const std::string& source);

  /// The source's kKernelEntry, loaded on the current GPU. Throws as `compile` does.
  std::shared_ptr<const Kernel> kernel(const std::string& source, int shared_bytes = 0);

  /// Only the code counts, of the source and of the headers that it includes. So programs with different `more_headers`
  /// share their kernels.
  std::string key_of(const std::string& source) const;

 private:
  std::optional<std::string> load(const std::string& key) const;
  std::string load_or_compile(const std::string& source);

  int capability_;
  CompilerOptions use_;
  std::vector<EmbeddedFile> more_headers_;
  std::string key_prefix_;
  CodeDigests digests_;
  std::mutex kernels_mutex_;
  std::map<std::string, std::shared_ptr<const Kernel>> kernels_;
  std::deque<std::string> kernels_by_age_;
  DiskCache disk_;
  Background<std::string> cubins_;
};

}  // namespace convtune
