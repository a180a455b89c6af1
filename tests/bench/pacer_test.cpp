#include "bench/pacer.hpp"

#include <gtest/gtest.h>

#include <thread>

namespace convtune {
namespace {

TEST(Pacing, SplitsOnlyHeavySamplesIntoBursts) {
  EXPECT_EQ(samples_per_burst(0, 16), 16);
  EXPECT_EQ(samples_per_burst(150, 3), 3);
  EXPECT_EQ(samples_per_burst(900, 16), 2);
  EXPECT_EQ(samples_per_burst(1800, 3), 1);
  EXPECT_EQ(samples_per_burst(1e6, 3), 1);
  EXPECT_EQ(samples_per_burst(1e6, 0), 0);
}

TEST(Pacing, RestsOnlyAfterWorkNearThePeak) {
  EXPECT_DOUBLE_EQ(rest_after_us(2000, 2000), 3000);
  EXPECT_DOUBLE_EQ(rest_after_us(1000, 2000), 500);
  EXPECT_DOUBLE_EQ(rest_after_us(500, 2000), 0);
  EXPECT_DOUBLE_EQ(rest_after_us(8000, 2000), 3000);
  EXPECT_DOUBLE_EQ(rest_after_us(1e6, 1e6), 30'000);
}

TEST(Pacing, StartsNoBurstBeforeTheLastOnesRestIsOver) {
  Pacer pacer;
  const Stopwatch stopwatch;
  pacer.run(2000, [] { std::this_thread::sleep_for(std::chrono::milliseconds(2)); });
  double second_at_us = 0;
  pacer.run(2000, [&] { second_at_us = stopwatch.elapsed_us(); });
  EXPECT_GE(second_at_us, 5000);
}

}  // namespace
}  // namespace convtune
