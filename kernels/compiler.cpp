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

void destroy_program(nvrtcProgram program) { nvrtcDestroyProgram(&program); }

std::string run_nvrtc(const std::string& source, std::span<const EmbeddedFile> headers,
                      std::span<const std::string> options) {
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

}  // namespace

std::string nvrtc_version() { return fmt::format("{}.{}", nvrtc_release().first, nvrtc_release().second); }

Compiler::Compiler(int capability, std::filesystem::path cache_folder, std::span<const EmbeddedFile> more_headers)
    : options_(nvrtc_options(capability)),
      headers_(kernel_sources().begin(), kernel_sources().end()),
      disk_(std::move(cache_folder)),
      cubins_(kMaxCompilerThreads, kRememberedCubins) {
  headers_.insert(headers_.end(), more_headers.begin(), more_headers.end());
  std::string all_headers;
  for (const auto& header : headers_) all_headers.append(header.path).append(header.text);
  key_prefix_ =
      fmt::format("// NVRTC {} {} headers {}\n", nvrtc_version(), fmt::join(options_, " "), digest(all_headers));
}

void Compiler::start(const std::string& source, Need need) {
  cubins_.start(source, need, [this, source] { return load_or_compile(source); });
}

std::string Compiler::compile(const std::string& source) {
  return cubins_.get(source, [this, source] { return load_or_compile(source); });
}

std::string Compiler::load_or_compile(const std::string& source) {
  const std::string key = key_prefix_ + source;
  if (auto cubin = disk_.load(key)) return std::move(*cubin);
  std::string cubin = run_nvrtc(source, headers_, options_);
  disk_.store(key, cubin);
  return cubin;
}

}  // namespace convtune
