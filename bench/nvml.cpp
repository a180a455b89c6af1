// NVML comes with the driver and its header does not come with every toolkit, so the little that is used is declared
// here.
#include "bench/nvml.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <set>
#include <span>

#include "core/cuda.hpp"

namespace convtune {
namespace {

constexpr int kNvmlSuccess = 0;

// The software power cap (0x4) is left out: it is how a healthy card runs under load. So are clocks that a user set.
constexpr std::uint64_t kThermalSlowdowns = 0x20 | 0x40;
constexpr std::uint64_t kHardwareSlowdowns = 0x8 | 0x80;

struct NvmlProcess {
  unsigned pid;
  std::uint64_t memory_bytes;
  unsigned gpu_instance;
  unsigned compute_instance;
};

/// Null if the library has it under neither name.
template <class Function>
Function* nvml_function(void* nvml, const char* name, const char* older_name = nullptr) {
  void* found = dlsym(nvml, name);
  return reinterpret_cast<Function*>(found == nullptr && older_name != nullptr ? dlsym(nvml, older_name) : found);
}

class NvmlProbe {
 public:
  NvmlProbe(void* nvml, void* gpu)
      : gpu_(gpu),
        idle_id_(std::getenv("CONVTUNE_IDLE_PID") == nullptr ? "" : std::getenv("CONVTUNE_IDLE_PID")),
        get_reasons_(nvml_function<GetReasons>(nvml, "nvmlDeviceGetCurrentClocksEventReasons",
                                               "nvmlDeviceGetCurrentClocksThrottleReasons")),
        get_processes_(nvml_function<GetProcesses>(nvml, "nvmlDeviceGetComputeRunningProcesses_v3",
                                                   "nvmlDeviceGetComputeRunningProcesses_v2")) {}

  std::string operator()() const {
    const std::uint64_t reasons = clock_reasons();
    if ((reasons & kThermalSlowdowns) != 0) return "the GPU was throttled by heat";
    if ((reasons & kHardwareSlowdowns) != 0) return "the GPU was throttled by its hardware";
    return is_shared() ? "another process was on the GPU" : "";
  }

 private:
  using GetReasons = int(void*, std::uint64_t*);
  using GetProcesses = int(void*, unsigned*, NvmlProcess*);

  std::uint64_t clock_reasons() const {
    std::uint64_t reasons = 0;
    return get_reasons_ != nullptr && get_reasons_(gpu_, &reasons) == kNvmlSuccess ? reasons : 0;
  }

  /// In a container the ids are the host's, or all alike, or missing. So none is compared with our own: it takes two
  /// different ones to show another process.
  bool is_shared() const {
    std::array<NvmlProcess, 256> processes{};
    unsigned count = processes.size();
    if (get_processes_ == nullptr || get_processes_(gpu_, &count, processes.data()) != kNvmlSuccess) return false;
    std::set<unsigned> ids;
    for (const auto& process : std::span(processes).first(std::min<std::size_t>(count, processes.size()))) {
      if (std::to_string(process.pid) != idle_id_) ids.insert(process.pid);
    }
    return ids.size() > 1;
  }

  void* gpu_;
  std::string idle_id_;  ///< of a process that only waits for this one
  GetReasons* get_reasons_;
  GetProcesses* get_processes_;
};

}  // namespace

std::string gpu_uuid(int gpu_index) {
  cudaDeviceProp properties{};
  if (cudaGetDeviceProperties(&properties, gpu_index) != cudaSuccess) return "";
  std::string text = "GPU";
  for (int place = 0; const char byte : properties.uuid.bytes) {
    const bool opens_group = place == 0 || (place >= 4 && place <= 10 && place % 2 == 0);
    text += fmt::format("{}{:02x}", opens_group ? "-" : "", static_cast<unsigned char>(byte));
    ++place;
  }
  return text;
}

TroubleProbe open_nvml_probe(const std::string& uuid, const std::string& library) {
  void* nvml = dlopen(library.c_str(), RTLD_LAZY);
  if (nvml == nullptr) return nullptr;
  auto* start = nvml_function<int()>(nvml, "nvmlInit_v2");
  auto* find_gpu = nvml_function<int(const char*, void**)>(nvml, "nvmlDeviceGetHandleByUUID");
  void* gpu = nullptr;
  if (start == nullptr || find_gpu == nullptr || start() != kNvmlSuccess) return nullptr;
  if (find_gpu(uuid.c_str(), &gpu) != kNvmlSuccess) return nullptr;
  return NvmlProbe(nvml, gpu);
}

}  // namespace convtune
