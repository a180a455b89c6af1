#pragma once

#include <cstdint>
#include <vector>

/// What the stand-in for NVML answers. It knows one GPU, `GPU-fake`.
struct FakeNvml {
  int start_status = 0;
  int query_status = 0;
  std::uint64_t clock_reasons = 0;
  std::vector<unsigned> process_ids;
};

extern "C" FakeNvml* fake_nvml();
