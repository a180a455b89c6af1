#include "core/device.hpp"

#include <gtest/gtest.h>

#include "core/files.hpp"

namespace convtune {
namespace {

TEST(AvailableHostBytes, CountThePageCache) {
  EXPECT_EQ(available_host_bytes("MemTotal:  9000 kB\nMemFree:  10 kB\nMemAvailable:    8000 kB\nCached: 7990 kB\n"),
            8'192'000);
  EXPECT_EQ(available_host_bytes("MemFree: 10 kB\n"), 0);
  EXPECT_GT(available_host_bytes(read_file("/proc/meminfo")), 0);
}

}  // namespace
}  // namespace convtune
