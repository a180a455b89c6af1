#include "core/measurement.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/problem_text.hpp"

namespace convtune {
namespace {

TEST(Measurement, TheLimitIsTheLongerOfMemoryAndArithmetic) {
  // 2e9 operations and 6e6 bytes.
  const Problem problem = parse_problem("n1000c1000h1w1_k1000r1s1").problem;
  EXPECT_EQ(limit_us(problem, {.tflops = 1, .gbps = 1000, .launch_us = 2}), 2002);
  EXPECT_EQ(limit_us(problem, {.tflops = 1000, .gbps = 1000, .launch_us = 2}), 6);
  EXPECT_EQ(limit_us(problem, {}), std::nullopt);
}

TEST(Measurement, AnUntimedCandidateIsInfinitelySlow) { EXPECT_TRUE(std::isinf(Measurement{}.time_us())); }

TEST(Measurement, FindsARoleWhateverItsStatus) {
  const std::vector<Measurement> candidates{{.status = Status::ok, .roles = {Role::winner}},
                                            {.status = Status::wrong, .roles = {Role::find, Role::get_v7}}};
  EXPECT_EQ(find_role(candidates, Role::find), &candidates[1]);
  EXPECT_EQ(find_role(candidates, Role::heuristic), nullptr);
}

}  // namespace
}  // namespace convtune
