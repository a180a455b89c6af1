#include "core/measurement.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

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

Measurement finalist_at(const std::string& config, double time_us, double spread_us, PlanInfo plan = {}) {
  return {.config = config,
          .status = Status::ok,
          .stage = Stage::final,
          .plan = std::move(plan),
          .timing = Timing{time_us, time_us - spread_us, time_us + spread_us, 15}};
}

std::string chosen_among(std::vector<Measurement> all, Role role = Role::winner,
                         Objective objective = Objective::device) {
  award(all, role, [](const Measurement& /*any*/) { return true; }, objective);
  return find_role(all, role)->config;
}

TEST(Ties, GoToTheHolderThenDeterminismThenLessWorkspaceThenTheName) {
  std::vector all{finalist_at("fastest", 100, 1, {.deterministic = false}),
                  finalist_at("roomy", 100.1, 1, {.workspace_bytes = 8}), finalist_at("lean b", 100.2, 1),
                  finalist_at("lean a", 100.3, 1), finalist_at("holder", 100.4, 1, {.deterministic = false})};
  all.back().roles = {Role::winner};
  EXPECT_EQ(chosen_among(all, Role::cudnn_best), "fastest");
  for (; !all.empty(); all.pop_back()) EXPECT_EQ(chosen_among(all), all.back().config);
}

TEST(Ties, NeedIntervalsThatOverlapAndTimesThatAreClose) {
  EXPECT_EQ(chosen_among({finalist_at("a", 101, 0.4), finalist_at("b", 100, 0.4)}), "b");
  EXPECT_EQ(chosen_among({finalist_at("a", 101, 0.6), finalist_at("b", 100, 0.6)}), "a");
  EXPECT_EQ(chosen_among({finalist_at("a", 103, 50), finalist_at("b", 100, 50)}), "b");
}

TEST(Ties, KeepTheWinnerUntilItIsBeatenByMoreThanTwoRunsDiffer) {
  for (const auto& [time_us, winner] : {std::pair{102.9, "holder"}, {103.1, "new"}}) {
    std::vector all{finalist_at("holder", time_us, 0), finalist_at("new", 100, 0)};
    all[0].roles = {Role::winner, Role::cudnn_best};
    EXPECT_EQ(chosen_among(all), winner);
    EXPECT_EQ(chosen_among(all, Role::cudnn_best), "new");
  }
}

TEST(Ties, GiveOneChoiceInAnyOrderWhichOutlastsTheLossOfItsRivals) {
  std::mt19937 random(1);
  const auto draw = [&](int most) { return std::uniform_int_distribution(0, most)(random); };
  for (int round = 0; round < 300; ++round) {
    std::vector<Measurement> all;
    for (int i = 0; i < 6; ++i) {
      all.push_back(finalist_at(std::to_string(i), 100 + draw(8) / 2.0, draw(8) / 4.0,
                                {.workspace_bytes = draw(2), .deterministic = draw(1) == 1}));
    }
    const std::string choice = chosen_among(all);
    std::ranges::shuffle(all, random);
    ASSERT_EQ(chosen_among(all), choice);
    const double least_us = std::ranges::min(all, {}, &Measurement::time_us).time_us();
    Measurement& winner = *std::ranges::find(all, choice, &Measurement::config);
    ASSERT_LE(winner.time_us(), 1.02 * least_us);
    winner.roles = {Role::winner};
    // As a cache does, which keeps the winner and some candidate of the least time.
    const std::string fastest = std::ranges::min(all, {}, &Measurement::time_us).config;
    std::erase_if(all, [&](const Measurement& m) { return m.roles.empty() && m.config != fastest && draw(1) == 1; });
    ASSERT_EQ(chosen_among(all), choice);
  }
}

TEST(Objective, EagerRanksByTheLargerOfDeviceAndHostTime) {
  std::vector all{finalist_at("slow to launch", 3, 0), finalist_at("even", 6, 0), finalist_at("slow to run", 9, 0)};
  all[0].host_us = 12;
  all[1].host_us = 7;
  all[2].host_us = 1;
  EXPECT_EQ(chosen_among(all), "slow to launch");
  EXPECT_EQ(chosen_among(all, Role::winner, Objective::eager), "even");
}

}  // namespace
}  // namespace convtune
