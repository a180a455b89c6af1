#include "core/device.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <array>
#include <fstream>

#include "core/cuda.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const auto colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown processor";
}

std::string why_no_gpu(cudaError_t status) {
  int supported = 0;
  cudaDriverGetVersion(&supported);
  if (supported == 0) return "no NVIDIA driver is installed";
  if (status == cudaErrorInsufficientDriver) {
    return fmt::format("the driver supports CUDA {}, and this build needs {}", cuda_release(supported),
                       cuda_release(CUDART_VERSION));
  }
  if (status == cudaSuccess || status == cudaErrorNoDevice) return "the driver sees none (check CUDA_VISIBLE_DEVICES)";
  return cudaGetErrorString(status);
}

}  // namespace

std::optional<int> parse_device(std::string_view text) {
  if (text == "cpu") return std::nullopt;
  const auto index = to_integer(text);
  if (!index || *index < 0 || *index > 1023) {
    throw InputError(fmt::format("unknown device '{}': use cpu or a GPU's number, such as 0", text));
  }
  return static_cast<int>(*index);
}

int gpu_count() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status != cudaSuccess || count == 0) {
    throw MachineError(fmt::format("no usable GPU: {}. --device cpu runs without one", why_no_gpu(status)));
  }
  return count;
}

bool machine_has_gpu() {
  try {
    return gpu_count() > 0;
  } catch (const MachineError&) {
    return false;
  }
}

Device query_device(std::optional<int> gpu_index) {
  if (!gpu_index) {
    return {.name = "cpu: " + processor_name(),
            // Part of a cache's key, so it must not depend on the cores that a launcher binds this process to.
            .multiprocessors = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
            .l2_bytes = std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 1L << 20),
            .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};
  }
  if (const int count = gpu_count(); *gpu_index >= count) {
    throw MachineError(fmt::format("there is no GPU {}: this machine has {}, numbered from 0", *gpu_index, count));
  }
  cudaDeviceProp properties{};
  check_cuda(cudaGetDeviceProperties(&properties, *gpu_index), "reading the GPU's properties");
  return {.gpu_index = gpu_index,
          .name = static_cast<const char*>(properties.name),
          .capability = properties.major * 10 + properties.minor,
          .multiprocessors = properties.multiProcessorCount,
          .block_shared_bytes = static_cast<int>(properties.sharedMemPerBlockOptin),
          .l2_bytes = properties.l2CacheSize,
          .memory_bytes = static_cast<std::int64_t>(properties.totalGlobalMem),
          .shares_host_memory = properties.integrated != 0,
          .is_under_mps = gpu_attribute(cudaDevAttrMpsEnabled, *gpu_index) != 0};
}

// NVML comes with the driver, so it is loaded by name: the program must start without it.
std::string driver_version() {
  void* nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  if (nvml == nullptr) return "";
  const auto start = reinterpret_cast<int (*)(unsigned)>(dlsym(nvml, "nvmlInitWithFlags"));
  const auto query = reinterpret_cast<int (*)(char*, unsigned)>(dlsym(nvml, "nvmlSystemGetDriverVersion"));
  const auto stop = reinterpret_cast<int (*)()>(dlsym(nvml, "nvmlShutdown"));
  constexpr unsigned kAttachNoGpus = 2;
  if (start == nullptr || query == nullptr || stop == nullptr || start(kAttachNoGpus) != 0) return "";
  std::array<char, 96> text{};
  const bool found = query(text.data(), text.size()) == 0;
  stop();
  return found ? text.data() : "";
}

std::int64_t available_host_bytes(std::string_view meminfo) {
  constexpr std::string_view label = "MemAvailable:";
  const std::size_t start = meminfo.find(label);
  if (start == std::string_view::npos) return 0;
  return 1024 * std::strtoll(std::string(meminfo.substr(start + label.size())).c_str(), nullptr, 10);
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace convtune
