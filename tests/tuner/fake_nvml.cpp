// A library with NVML's entry points, as an older driver names them.
#include "fake_nvml.hpp"

#include <cstring>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

FakeNvml* fake_nvml() {
  static FakeNvml state;
  return &state;
}

int nvmlInit_v2() { return fake_nvml()->start_status; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** gpu) {
  constexpr int not_found = 6;
  *gpu = fake_nvml();
  return std::string_view(uuid) == "GPU-fake" ? 0 : not_found;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* gpu, std::uint64_t* reasons) {
  *reasons = static_cast<FakeNvml*>(gpu)->clock_reasons;
  return fake_nvml()->query_status;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* gpu, unsigned* count, char* processes) {
  constexpr int record_bytes = 24;
  *count = 0;
  for (const unsigned id : static_cast<FakeNvml*>(gpu)->process_ids) {
    std::memset(processes, static_cast<int>(++*count), record_bytes);
    std::memcpy(processes, &id, sizeof id);
    processes += record_bytes;
  }
  return fake_nvml()->query_status;
}
}
// NOLINTEND(readability-identifier-naming)
