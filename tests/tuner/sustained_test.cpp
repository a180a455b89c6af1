#include "tuner/sustained.hpp"

#include <gmock/gmock.h>

#include "scripted_testbed.hpp"

namespace convtune {
namespace {

TEST(Sustained, TimesEachSidesBestOnceTheClockHasFallen) {
  ScriptedTestbed testbed;
  testbed.add("vendor", 0, {"library"}, Script{.screen_us = 10, .hot_us = 15});
  testbed.add("ours", 0, {"best"}, Script{.screen_us = 11, .hot_us = 12});
  testbed.add("ours", 0, {"second"}, Script{11.3});
  testbed.run();
  EXPECT_THAT(testbed.loaded_us, testing::IsEmpty());

  testbed.options.sustained_s = 2;
  const auto all = testbed.run();
  EXPECT_NEAR(named(all, "library").sustained_us.value(), 15, 1e-9);
  EXPECT_NEAR(named(all, "best").sustained_us.value(), 12, 1e-9);
  EXPECT_EQ(named(all, "second").sustained_us, std::nullopt);
  EXPECT_EQ(find_role(all, Role::winner)->config, "library");
  EXPECT_NEAR(testbed.loaded_us.at("library"), 2.08e6, 0.08e6);
}

TEST(Sustained, ACandidateThatFailsUnderLoadLosesItsRole) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"fragile"}, Script{.screen_us = 10, .crashes_when_hot = true});
  testbed.add("vendor", 0, {"steady"}, Script{11});
  testbed.options.sustained_s = 2;
  const auto all = testbed.run();
  EXPECT_EQ(named(all, "fragile").status, Status::crashed);
  EXPECT_EQ(find_role(all, Role::winner)->config, "steady");
  EXPECT_NEAR(named(all, "steady").sustained_us.value(), 11, 1e-9);
}

TEST(Sustained, ALoadThatTheBudgetCutsShortGivesNoTime) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"only"}, Script{10});
  testbed.options.sustained_s = 2;
  testbed.options.is_out_of_time = [&] { return testbed.loaded_us["only"] > 1.2e6; };
  EXPECT_EQ(named(testbed.run(), "only").sustained_us, std::nullopt);
  EXPECT_LT(testbed.loaded_us.at("only"), 1.3e6);
}

}  // namespace
}  // namespace convtune
