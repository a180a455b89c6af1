#include "cache/prune.hpp"

#include <gmock/gmock.h>

#include "cache/format.hpp"
#include "samples.hpp"
#include "support/scratch.hpp"

namespace convtune::samples {
namespace {

CacheContents contents_to_prune(const std::vector<CacheEntry>& entries) {
  CacheContents contents;
  contents.read(header_line());
  for (const CacheEntry& entry : entries) contents.read(entry_line(entry));
  return contents;
}

CacheEntry on_the_cpu(CacheEntry entry) {
  entry.environment.gpu = "cpu: EPYC";
  return entry;
}

TEST(Prune, KeepsOnlyTheModelsAndProblemsNamed) {
  const CacheContents contents = contents_to_prune({full_entry(1), full_entry(2), on_the_cpu(full_entry(1))});
  const PrunePlan plan = plan_pruning(
      contents, {.models = std::set{model_of(full_entry().environment)}, .problems = std::set{full_entry(1).problem}});
  std::map<CacheKey, std::string> reasons;
  for (const PruneStep& step : plan.steps) reasons[step.key] = step.reason;
  EXPECT_EQ(reasons, (std::map<CacheKey, std::string>{{full_entry(2).key(), "not in --keep"},
                                                      {on_the_cpu(full_entry(1)).key(), "another GPU"}}));
  EXPECT_EQ(plan.removed, 2);
  EXPECT_FALSE(plan.empties());
}

TEST(Prune, TrimsWhatIsStaleAndKeepsTheOldLineAside) {
  CacheContents contents = contents_to_prune({full_entry()});
  const PruneRules rules{.stale = StaleRule::remove, .installed = {legacy("9.20.0"), graph("9.20.0"), tiled()}};
  const PrunePlan plan = plan_pruning(contents, rules);
  EXPECT_EQ(plan.removed, 0);
  const Scratch folder;
  carry_out(plan, rules, contents, folder / "aside");
  EXPECT_THAT(configs_of(contents.find(full_entry().key())->candidates), testing::ElementsAre("tile=64"));
  EXPECT_EQ(Cache::read(folder / "aside").entries(), std::vector{full_entry()});
}

TEST(Prune, AMachineWithoutAGpuSparesTheStaleEntriesOfGpus) {
  const CacheContents contents = contents_to_prune({full_entry(), on_the_cpu(full_entry())});
  const PrunePlan plan = plan_pruning(contents, {.stale = default_stale_rule({}, false)});
  ASSERT_EQ(plan.removed, 1);
  EXPECT_EQ(plan.steps.at(0).key.gpu, "cpu: EPYC");
  EXPECT_EQ(plan.stale_but_kept, 1);
  EXPECT_TRUE(plan_pruning(contents, {.stale = default_stale_rule({}, true)}).empties());
  EXPECT_EQ(default_stale_rule({.problems = std::set<Problem>{}}, true), StaleRule::keep);
}

}  // namespace
}  // namespace convtune::samples
