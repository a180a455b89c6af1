#include "tuner/decisions.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace convtune {
namespace {

Measurement screened(const char* provider, double time_us, PlanInfo plan = {}, std::set<Role> roles = {}) {
  return {.provider = provider,
          .status = Status::ok,
          .plan = std::move(plan),
          .timing = Timing{.time_us = time_us, .samples = 3},
          .roles = std::move(roles)};
}

TEST(GiveUp, NeverOnARoleAndLateOnTheFirstOfAKindOrProvider) {
  const std::vector all{screened("a", 100)};
  EXPECT_THAT(give_up_us(all, screened("a", 0)), testing::AllOf(testing::Gt(200), testing::Lt(400)));
  EXPECT_TRUE(std::isinf(give_up_us(all, screened("a", 0, {}, {Role::find}))));
  EXPECT_EQ(give_up_us(all, screened("a", 0, {.numerics = Numerics::fft})), 10'000);
  EXPECT_EQ(give_up_us(all, screened("b", 0)), 100'000);
  EXPECT_TRUE(std::isinf(give_up_us({}, screened("b", 0))));
}

TEST(Pruning, IsNotSwayedByAFastWrongAnswer) {
  std::vector all{screened("a", 100), screened("a", 1)};
  all[1].status = Status::wrong;
  EXPECT_EQ(best_time_us(all), 100);
  EXPECT_TRUE(deserves_verifying(all, screened("a", 105)));
  EXPECT_FALSE(deserves_verifying(all, screened("a", 150)));
  EXPECT_THAT(choose_finalists(all, Effort::normal), testing::ElementsAre(0));
}

TEST(Finalists, AreRolesProvidersBestsNearTiesAndTheBestOfEachKind) {
  const std::vector all{screened("a", 10),
                        screened("a", 10.2),
                        screened("a", 12),
                        screened("a", 900, {}, {Role::find}),
                        screened("b", 500),
                        screened("b", 600),
                        screened("a", 40, {.numerics = Numerics::winograd}),
                        screened("a", 45, {.numerics = Numerics::winograd}),
                        screened("a", 5000, {.numerics = Numerics::fft})};
  EXPECT_THAT(choose_finalists(all, Effort::normal), testing::UnorderedElementsAre(0, 1, 3, 4, 6));
}

TEST(CutShort, IsAProviderThatFailuresLeftWithNothingOrStoppedEarly) {
  const auto is_cut_short = [](const std::vector<Measurement>& all) { return was_cut_short(all, {.name = "a"}); };
  const Measurement crash{.provider = "a", .config = "x", .status = Status::crashed};
  EXPECT_TRUE(is_cut_short({crash, screened("b", 1)}));
  EXPECT_FALSE(is_cut_short({crash, screened("a", 1)}));
  EXPECT_TRUE(is_cut_short({{.provider = "a", .status = Status::timeout}, screened("a", 1)}));
  EXPECT_FALSE(is_cut_short({{.provider = "a", .status = Status::unsupported}}));
}

TEST(Turns, AreFewerOnlyForSlowCandidatesThatCannotWin) {
  EXPECT_EQ(turns_for(50'000, 50'000, 1, Effort::normal), 5);
  EXPECT_EQ(turns_for(30, 3, 16, Effort::normal), 5);
  EXPECT_EQ(turns_for(1000, 30, 16, Effort::normal), 1);
}

}  // namespace
}  // namespace convtune
