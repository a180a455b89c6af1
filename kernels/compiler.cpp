#include "kernels/compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nvrtc.h>

#include "core/cuda.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::size_t kRememberedCubins = 1024;
// A layer seldom has more kernels than this.
constexpr int kMaxCompilerThreads = 16;

std::pair<int, int> nvrtc_release() {
  std::pair<int, int> release;
  nvrtcVersion(&release.first, &release.second);
  return release;
}

std::vector<std::string> nvrtc_options(int capability) {
  std::vector<std::string> options{fmt::format("-arch=sm_{}{}", capability, capability == 90 ? "a" : ""), "-std=c++17",
                                   "--minimal", "--device-as-default-execution-space"};
  // NVRTC's own cache would start the driver, and keep a second copy of every kernel.
  if (nvrtc_release() >= std::pair{12, 9}) options.emplace_back("--no-cache");
  return options;
}

std::vector<EmbeddedFile> with_kernel_sources(std::span<const EmbeddedFile> more) {
  std::vector headers(kernel_sources().begin(), kernel_sources().end());
  headers.insert(headers.end(), more.begin(), more.end());
  return headers;
}

void destroy_program(nvrtcProgram program) { nvrtcDestroyProgram(&program); }

}  // namespace

std::string run_nvrtc(int capability, const std::string& source, std::span<const EmbeddedFile> more_headers) {
  const std::vector<EmbeddedFile> headers = with_kernel_sources(more_headers);
  const std::vector<std::string> options = nvrtc_options(capability);
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& header : headers) {
    names.push_back(header.path.data());
    texts.push_back(header.text.data());
  }
  std::vector<const char*> arguments;
  for (const auto& option : options) arguments.push_back(option.c_str());

  nvrtcProgram created = nullptr;
  nvrtcResult status = nvrtcCreateProgram(&created, source.c_str(), "kernel.cu", static_cast<int>(headers.size()),
                                          texts.data(), names.data());
  const Owned<nvrtcProgram, destroy_program> program(created);
  if (status == NVRTC_SUCCESS)
    status = nvrtcCompileProgram(created, static_cast<int>(arguments.size()), arguments.data());
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    nvrtcGetProgramLogSize(created, &size);
    std::vector<char> log(size + 1);
    nvrtcGetProgramLog(created, log.data());
    throw Unsupported(
        fmt::format("NVRTC {} failed with {}: {:.2000}", nvrtc_version(), nvrtcGetErrorString(status), log.data()));
  }
  nvrtcGetCUBINSize(created, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(created, cubin.data());
  return cubin;
}

std::string nvrtc_version() { return fmt::format("{}.{}", nvrtc_release().first, nvrtc_release().second); }

std::vector<int> nvrtc_capabilities() {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> capabilities(static_cast<std::size_t>(count));
  nvrtcGetSupportedArchs(capabilities.data());
  return capabilities;
}

std::optional<std::string> find_nvrtc_gap(int capability) {
  const std::vector<int> known = nvrtc_capabilities();
  if (std::ranges::count(known, capability) > 0) return std::nullopt;
  const std::string_view needed = capability < known.front() ? "CUDA 12 and cuDNN 9.10" : "a newer CUDA";
  return fmt::format(
      "NVRTC {} does not know compute capability {}.{}, which needs {}. Run scripts/setup on this "
      "machine, which chooses by the card, or set CUDA_HOME; then build again",
      nvrtc_version(), capability / 10, capability % 10, needed);
}

Compiler::Compiler(int capability, std::filesystem::path cache_folder, std::span<const EmbeddedFile> more_headers,
                   CompilerOptions use)
    : capability_(capability),
      use_(std::move(use)),
      more_headers_(more_headers.begin(), more_headers.end()),
      key_prefix_(fmt::format("// NVRTC {} {}", nvrtc_version(), fmt::join(nvrtc_options(capability), " "))),
      digests_(with_kernel_sources(more_headers)),
      disk_(std::move(cache_folder)),
      cubins_(kMaxCompilerThreads, kRememberedCubins) {}

std::string Compiler::key_of(const std::string& source) const {
  return fmt::format("{} headers {}\n{}", key_prefix_, digests_.of_includes(source), bare_code(source));
}

std::shared_ptr<const Kernel> Compiler::kernel(const std::string& source, int shared_bytes) {
  const std::string key = std::to_string(shared_bytes) + source;
  std::unique_lock lock(kernels_mutex_);
  if (const auto known = kernels_.find(key); known != kernels_.end()) return known->second;
  lock.unlock();
  auto loaded = std::make_shared<const Kernel>(compile(source), kKernelEntry, shared_bytes);
  lock.lock();
  if (kernels_.emplace(key, loaded).second) kernels_by_age_.push_back(key);
  for (; kernels_.size() > use_.kept_kernels; kernels_by_age_.pop_front()) kernels_.erase(kernels_by_age_.front());
  return loaded;
}

void Compiler::start(const std::string& source, Need need) {
  if (use_.started != nullptr) use_.started->push_back(source);
  if (use_.may_compile) cubins_.start(source, need, [this, source] { return load_or_compile(source); });
}

std::string Compiler::compile(const std::string& source) {
  if (use_.may_compile) return cubins_.get(source, [this, source] { return load_or_compile(source); });
  // A miss is not remembered, since another compiler may yet put the kernel on the disk.
  if (auto cubin = load(key_of(source))) return std::move(*cubin);
  throw NotCompiled("its kernel is not compiled yet, and compiling is forbidden");
}

std::optional<std::string> Compiler::load(const std::string& key) const {
  if (use_.bundled != nullptr && use_.bundled->contains(key)) return use_.bundled->at(key);
  return disk_.load(key);
}

std::string Compiler::load_or_compile(const std::string& source) {
  const std::string key = key_of(source);
  if (auto cubin = load(key)) return std::move(*cubin);
  if (const auto gap = find_nvrtc_gap(capability_)) throw Unsupported(*gap);
  std::string cubin = use_.outer ? use_.outer(capability_, source) : run_nvrtc(capability_, source, more_headers_);
  disk_.store(key, cubin);
  return cubin;
}

}  // namespace convtune
