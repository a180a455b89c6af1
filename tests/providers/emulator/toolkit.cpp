// NVRTC and the CUDA runtime, as far as our plans call them. These definitions take the libraries' place in the program
// that links them: a "cubin" is the path of a shared library that the host compiler has made of the same source.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <regex>

#include "core/error.hpp"
#include "core/files.hpp"
#include "providers/emulator/cluster.hpp"
#include "providers/emulator/tensor_map.hpp"
#include "support/scratch.hpp"

namespace emulator {
namespace {

struct HostProgram {
  std::string stem;
  std::string output;  ///< the log, or the library's path
};

HostProgram& host_program(nvrtcProgram program) { return *reinterpret_cast<HostProgram*>(program); }

/// `asm("add %0, %1;" : "+r"(a) : "r"(b))` becomes `ptx("add %0, %1;", operand(a), operand(b))`.
std::string without_assembly(std::string text) {
  static const std::array<std::pair<std::regex, const char*>, 3> rules{
      {{std::regex(R"(\basm( volatile)?\()"), "emulator::ptx("},
       {std::regex(R"([:,][:\s]*"[=+]?[rlhfdn]"\s*\()"), ", emulator::operand("},
       {std::regex(R"(:[:\s]*"memory")"), ""}}};
  for (const auto& [pattern, replacement] : rules) text = std::regex_replace(text, pattern, replacement);
  return text;
}

const std::filesystem::path& build_folder() {
  static const convtune::Scratch folder;
  return folder.path();
}

nvrtcResult give_output(nvrtcProgram program, char* text) {
  std::memcpy(text, host_program(program).output.c_str(), host_program(program).output.size() + 1);
  return NVRTC_SUCCESS;
}

nvrtcResult give_output_size(nvrtcProgram program, std::size_t* bytes) {
  *bytes = host_program(program).output.size() + 1;
  return NVRTC_SUCCESS;
}

}  // namespace
}  // namespace emulator

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
nvrtcResult nvrtcCreateProgram(nvrtcProgram* program, const char* source, const char* /*name*/, int count,
                               const char* const* texts, const char* const* names) {
  using namespace emulator;
  static std::once_flag has_headers;
  std::call_once(has_headers, [&] {
    for (int i = 0; i < count; ++i) {
      std::filesystem::create_directories((build_folder() / names[i]).parent_path());
      convtune::replace_file(build_folder() / names[i], without_assembly(texts[i]));
    }
  });
  static std::atomic<int> programs = 0;
  const std::string stem = build_folder() / std::to_string(programs++);
  convtune::replace_file(stem + ".cpp",
                         without_assembly(source) +
                             "extern \"C\" void entry(void** arguments) { emulator::call(convolve, arguments); }\n");
  *program = reinterpret_cast<nvrtcProgram>(new HostProgram{stem});
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int /*count*/, const char* const* /*options*/) {
  auto& [stem, output] = emulator::host_program(program);
  const std::string command = fmt::format(
      "'{0}' -std=c++17 -O1 -w -Wno-narrowing -fno-strict-aliasing -fwrapv -fsanitize=alignment "
      "-fsanitize-undefined-trap-on-error "
      "-shared -fPIC -nostdlib -include '{1}/prelude.cuh' -I '{2}' '{3}.cpp' -o '{3}.so' 2>'{3}.log'",
      CONVTUNE_HOST_COMPILER, CONVTUNE_EMULATOR_FOLDER, emulator::build_folder().string(), stem);
  const bool has_compiled = std::system(command.c_str()) == 0;
  output = has_compiled ? stem + ".so" : convtune::read_file(stem + ".log");
  return has_compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram* program) {
  delete &emulator::host_program(*program);
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, std::size_t* bytes) {
  return emulator::give_output_size(program, bytes);
}
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, std::size_t* bytes) {
  return emulator::give_output_size(program, bytes);
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char* log) { return emulator::give_output(program, log); }
nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char* cubin) { return emulator::give_output(program, cubin); }

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* path, cudaJitOption* /*options*/, void** /*values*/,
                                unsigned /*count*/, cudaLibraryOption* /*more*/, void** /*more_values*/,
                                unsigned /*more_count*/) {
  *library = static_cast<cudaLibrary_t>(dlopen(static_cast<const char*>(path), RTLD_NOW | RTLD_LOCAL));
  if (*library == nullptr) throw convtune::DeviceFault(dlerror());
  return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* /*name*/) {
  *kernel = static_cast<cudaKernel_t>(dlsym(library, "entry"));
  return cudaSuccess;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t /*library*/) { return cudaSuccess; }
cudaError_t cudaFuncSetAttribute(const void* /*kernel*/, cudaFuncAttribute /*name*/, int /*value*/) {
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* /*result*/) {
  *function = emulator::find_driver_function(name);
  return cudaSuccess;
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  emulator::Launch launch{[=] { reinterpret_cast<void (*)(void**)>(const_cast<void*>(kernel))(arguments); },
                          {config->gridDim.x, config->gridDim.y, 1},
                          config->blockDim.x,
                          static_cast<unsigned>(config->dynamicSmemBytes),
                          1};
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    if (config->attrs[i].id == cudaLaunchAttributeClusterDimension) launch.cluster = config->attrs[i].val.clusterDim.x;
  }
  const bool is_valid = launch.blocks.x > 0 && launch.blocks.x % launch.cluster == 0 && launch.threads <= 1024 &&
                        launch.shared_bytes <= 227 * 1024;
  const std::string failure = is_valid ? emulator::run(launch) : "an invalid launch";
  if (!failure.empty()) throw convtune::DeviceFault(failure);
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
