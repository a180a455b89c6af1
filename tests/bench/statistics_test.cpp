#include "bench/statistics.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "bench/testbed.hpp"

namespace convtune {
namespace {

std::vector<double> countdown(int count) {
  std::vector<double> samples(static_cast<std::size_t>(count));
  std::iota(samples.rbegin(), samples.rend(), 1);
  return samples;
}

TEST(Summarize, GivesTheTabulatedRanksOfTheMediansInterval) {
  EXPECT_EQ(summarize(countdown(1)), (Timing{1, 1, 1, 1}));
  EXPECT_EQ(summarize(countdown(6)), (Timing{3.5, 1, 6, 6}));
  EXPECT_EQ(summarize(countdown(15)), (Timing{8, 4, 12, 15}));
  EXPECT_EQ(summarize(countdown(100)), (Timing{50.5, 40, 61, 100}));
}

TEST(Summarize, HoldsTheTrueMedianOfASkewedDistributionOftenEnough) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> times;
  int held = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::vector<double> samples(15);
    for (double& sample : samples) sample = times(random);
    const Timing timing = summarize(samples);
    if (timing.low_us <= 1 && 1 <= timing.high_us) ++held;
  }
  EXPECT_GE(held, 1900);
}

TEST(LaunchesFor, FillsTheSampleWithinTheOperandsThereAre) {
  EXPECT_EQ(launches_for(3, 2000, 64), kMaxLaunches);
  EXPECT_EQ(launches_for(3, 2000, 5), 5);
  EXPECT_EQ(launches_for(450, 2000, 16), 4);
  EXPECT_EQ(launches_for(9000, 2000, 16), 1);
}

}  // namespace
}  // namespace convtune
