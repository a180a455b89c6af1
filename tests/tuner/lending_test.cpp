#include "tuner/lending.hpp"

#include <gmock/gmock.h>

#include "core/problem_text.hpp"
#include "support/awkward_problems.hpp"
#include "tuner/scripted_testbed.hpp"

namespace convtune {
namespace {

TEST(SecondSize, IsOddAlongEveryAxisThatTheProblemHas) {
  const auto second = [](const char* text) { return size_text(second_size_of(parse_problem(text).problem).value()); };
  EXPECT_EQ(second("n32c64h56w56_k64r3s3_pad1"), "43x45");
  EXPECT_EQ(second("n1c8h1w4096_k8r1s7"), "1x3075");
  EXPECT_EQ(second("n1c8d8h7w7_k8t3r7s7"), "7x11x9");
  EXPECT_EQ(second("n4c8h1w1_k8r1s1"), "3x5");
  EXPECT_EQ(second("n1c8h16w16_k8r3s3_pre:up2hw"), "14x18");
}

TEST(SecondSize, IsAnotherValidSizeOfTheSameLayer) {
  AwkwardProblems problems(11, 1e12);
  for (int i = 0; i < 300; ++i) {
    const Problem problem = problems.next_of_any_kind();
    const auto other = second_size_of(problem);
    ASSERT_TRUE(other) << to_text(problem);
    EXPECT_EQ(layer_key(*other), layer_key(problem));
    EXPECT_FALSE(has_same_size(*other, problem)) << to_text(problem);
  }
}

TEST(SizesToVerify, HaveAlignedRowsWhereTheProblemHasNone) {
  const auto sizes = [](const char* text) {
    std::string all;
    for (const Problem& other : sizes_to_verify(parse_problem(text).problem)) all += size_text(other) + " ";
    return all;
  };
  EXPECT_EQ(sizes("n1c8h56w56_k8r3s3_pad1"), "43x45 ");
  EXPECT_EQ(sizes("n1c8h7w7_k8r3s3_pad1"), "5x11 5x16 ");
  EXPECT_EQ(sizes("n1c8h56w56_k8r3s3_pad1_stride2"), "43x45 43x48 ");
  EXPECT_EQ(sizes("n1c8h14w14_k8r3s3"), "11x13 11x18 11x16 ");
}

TEST(ChooseSpread, AddsWhatGainsMostAndNothingThatGainsNothing) {
  const std::vector<std::vector<double>> times_us{{10, 20, 40}, {10, 20, 39.9}, {9, 25, 60}, {15, 21, 30}};
  EXPECT_THAT(choose_spread(times_us, 4), testing::ElementsAre(0, 3, 2));
  EXPECT_THAT(choose_spread(times_us, 2), testing::ElementsAre(0, 3));
}

class Lending : public testing::Test {
 protected:
  Lending() { testbed.problem = parse_problem("n2c8h56w56_k8r3s3_pad1").problem; }

  void offer(const std::string& provider, const std::string& config, double time_us, double exponent,
             int passes = 100) {
    testbed.add(provider, 0, {config},
                Script{.screen_us = time_us, .passes = passes, .plan = {.any_size = true}, .exponent = exponent});
  }

  ScriptedTestbed testbed;
};

TEST_F(Lending, VerifiesAtASecondSizeThoseThatSuitOtherSizes) {
  testbed.add("ours", 0, {"fixed"}, Script{.screen_us = 9});
  offer("ours", "best", 10, 1);
  offer("ours", "twin", 10.2, 1);
  offer("ours", "for large", 15, 0.6);
  offer("vendor", "engine", 11, 0);
  std::vector<std::string> loaded;
  testbed.on_load = [&](const Problem& problem) { loaded.push_back(size_text(problem)); };
  const auto all = testbed.run();
  EXPECT_THAT(loaded, testing::ElementsAre("56x56", "43x45"));
  for (const char* config : {"best", "for large"}) {
    EXPECT_TRUE(named(all, config).is_ok_finalist()) << config;
    EXPECT_EQ(named(all, config).second_size, "43x45");
  }
  for (const char* config : {"fixed", "twin", "engine"}) EXPECT_EQ(named(all, config).second_size, "") << config;
}

TEST_F(Lending, NeverLendsWhatIsWrongAtTheSecondSize) {
  offer("ours", "best", 10, 1, 2);
  const Measurement best = named(testbed.run(), "best");
  EXPECT_TRUE(best.roles.contains(Role::winner));
  EXPECT_EQ(best.second_size, "");
  EXPECT_EQ(best.plan->notes, "never borrowed: wrong at 43x45");
  EXPECT_TRUE(best.failed_at_another_size());
}

TEST_F(Lending, GivesCudnnsBestToNoPlanThatCopiesTheLayout) {
  testbed.options.providers.push_back({std::string(kRelaidCudnn), true});
  offer("vendor", "itself", 1000, 0);
  offer(std::string(kRelaidCudnn), "relaid", 10, 0);
  const auto all = testbed.run();
  EXPECT_THAT(named(all, "relaid").roles, testing::ElementsAre(Role::winner));
  EXPECT_THAT(named(all, "itself").roles, testing::ElementsAre(Role::cudnn_best));
}

}  // namespace
}  // namespace convtune
