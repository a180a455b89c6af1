#pragma once

#include <gtest/gtest.h>

#include "core/device.hpp"
#include "core/error.hpp"

namespace convtune {

/// Why there is no GPU; empty if there is one.
inline std::string why_no_test_gpu() {
  try {
    gpu_count();
    return "";
  } catch (const MachineError& error) {
    return error.what();
  }
}

/// A GPU that need not be there, to plan and compile for.
inline Device imagined_gpu(int capability) {
  const int shared_kib = capability == 80 ? 163 : capability == 90 || capability == 100 ? 227 : 99;
  return {.gpu_index = 0,
          .name = "imagined",
          .capability = capability,
          .multiprocessors = 132,
          .block_shared_bytes = shared_kib * 1024,
          .l2_bytes = 50 << 20,
          .memory_bytes = std::int64_t{80} << 30};
}

}  // namespace convtune

/// Every test that uses this has "Gpu" in its name, by which scripts/gpu-check finds it.
#define SKIP_WITHOUT_GPU() \
  if (const auto why = convtune::why_no_test_gpu(); !why.empty()) GTEST_SKIP() << why
