#include "report/terminal/limit_costs.hpp"

#include <gmock/gmock.h>

#include "samples.hpp"

namespace convtune::samples {
namespace {

using testing::HasSubstr;

/// The fastest candidate is cuDNN's, and needs a workspace.
LayerResult layer_under_limits(const std::set<Role>& roles_of_ours) {
  Measurement greedy = timed("cudnn-graph", "engine=5", 10);
  greedy.plan->workspace_bytes = 100;
  LayerResult result = layer_of("conv", 2, {greedy});
  if (!roles_of_ours.empty()) result.candidates.push_back(timed("tiled", "tile=64", 15, roles_of_ours));
  return result;
}

TEST(LimitCosts, AreWeightedByCount) {
  LimitCosts costs({.max_workspace_bytes = 0});
  costs.add(layer_under_limits({Role::winner}));
  EXPECT_THAT(squeeze(costs.format(1)), HasSubstr("--max-workspace 20.0 us 10.0 us 1.50x 1 of 1\n"));
  EXPECT_THAT(costs.format(3), HasSubstr("That is for 1 of 3 layers"));
}

TEST(LimitCosts, TwoThatExcludeTheSameCandidateCostOnlyTogether) {
  LimitCosts costs({.max_workspace_bytes = 0, .denied = {"engine=5", "engine=9"}});
  costs.add(layer_under_limits({Role::winner}));
  const std::string text = squeeze(costs.format(1));
  EXPECT_THAT(text, HasSubstr("1.00x 0 of 1\n --deny 30.0 us 0 us 1.00x 0 of 1\n all of them 20.0 us 10.0 us 1.50x"));
  EXPECT_THAT(text, HasSubstr("No candidate there matches --deny engine=9."));
}

TEST(LimitCosts, CountTheLayersLeftWithNoCandidate) {
  LimitCosts costs({.max_workspace_bytes = 0});
  costs.add(layer_under_limits({}));
  EXPECT_EQ(squeeze(costs.format(1)), " limit left with no candidate\n --max-workspace 1 layer\n");
}

TEST(LimitCosts, SayNothingWithoutLimitsAndAdmitWhatIsUnknown) {
  EXPECT_EQ(LimitCosts({}).format(1), "");
  EXPECT_THAT(LimitCosts({.deterministic_only = true}).format(1), HasSubstr("not known"));
}

}  // namespace
}  // namespace convtune::samples
