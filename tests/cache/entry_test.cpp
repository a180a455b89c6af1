#include <gmock/gmock.h>

#include <random>

#include "samples.hpp"

namespace convtune::samples {
namespace {

using testing::ElementsAre;

std::string holder_of(const std::vector<Measurement>& candidates, Role role) {
  const Measurement* holder = find_role(candidates, role);
  return holder ? holder->config : "nobody";
}

TEST(MakeEntry, KeepsWhatIsBestAtSomething) {
  std::vector<Measurement> all;
  for (const char* config : {"fast", "dominated", "quick host", "lean", "exact", "deterministic", "screened"}) {
    all.push_back(finalist("tiled", config, 10 + static_cast<double>(all.size())));
    all.back().plan = PlanInfo{.workspace_bytes = 100, .deterministic = false};
  }
  all[2].host_us = 1;
  all[3].plan->workspace_bytes = 0;
  all[4].error = 0;
  all[5].plan->deterministic = true;
  all[6] = finalist("tiled", "screened", 1);
  all[6].stage = Stage::screen;
  all.push_back(finalist("cudnn-legacy", "slow but its best", 99));
  EXPECT_THAT(configs_of(make_entry(result_of(all), everything()).candidates),
              ElementsAre("fast", "quick host", "lean", "exact", "deterministic", "slow but its best"));
}

TEST(MakeEntry, KeepsASingleCallBesideFasterOnesOfSeveral) {
  const CacheEntry entry =
      make_entry(result_of({finalist("cudnn-graph", "chunk=8 engine=1", 5),
                            finalist("cudnn-graph", "unfused engine=1", 6), finalist("cudnn-graph", "engine=2", 7)}),
                 everything());
  EXPECT_THAT(configs_of(entry.candidates), ElementsAre("chunk=8 engine=1", "engine=2"));
}

TEST(MakeEntry, KeepsFailedRoleHoldersAndReasonsButNeverSelectsThem) {
  Measurement wrong = finalist("cudnn-legacy", "wrong", 1, {Role::find});
  wrong.status = Status::wrong;
  const Measurement none{.provider = "cudnn-graph", .reason = "no engine"};
  const CacheEntry entry = make_entry(
      result_of({wrong, none, finalist("tiled", "best", 10), finalist("tiled", "chosen", 11, {Role::winner})}),
      everything());
  EXPECT_THAT(configs_of(entry.candidates), ElementsAre("best", "chosen", "wrong", ""));
  EXPECT_EQ(lookup(entry, everything().providers)->config, "best");
  EXPECT_EQ(holder_of(to_result(entry, {}, everything()).candidates, Role::cudnn_best), "nobody");
}

TEST(MakeEntry, AnswersAnyLookupAsTheWholeResultWould) {
  std::mt19937 random(1);
  const auto draw = [&](int most) { return std::uniform_int_distribution(0, most)(random); };
  for (int round = 0; round < 200; ++round) {
    CacheEntry whole = full_entry();
    for (int i = 0; i < 20; ++i) {
      Measurement& m = whole.candidates.emplace_back(
          finalist(whole.searched.at(static_cast<std::size_t>(draw(2))).provider.name, std::to_string(i), 1 + draw(9)));
      m.plan = PlanInfo{.workspace_bytes = draw(3), .deterministic = draw(1) == 1};
      m.error = draw(3);
    }
    const CacheEntry kept = make_entry(to_result(whole), everything());
    const Limits limits{draw(3), draw(1) == 1, 0.5 + draw(3)};
    const std::vector current{legacy(), tiled(draw(1) == 1 ? "1" : "2")};
    EXPECT_EQ(lookup(kept, current, limits)->time_us(), lookup(whole, current, limits)->time_us());
  }
}

TEST(Covers, NeedsEveryProviderAtItsVersionAndEffort) {
  const CacheEntry entry = full_entry();
  EXPECT_TRUE(covers(entry, everything()));
  EXPECT_TRUE(covers(entry, {{tiled()}, Effort::quick}));
  EXPECT_FALSE(covers(entry, {{tiled()}, Effort::exhaustive}));
  EXPECT_FALSE(covers(entry, {{tiled(), legacy("9.20.0")}}));
  EXPECT_FALSE(covers(entry, {{tiled(), {"hopper"}}}));
}

TEST(Covers, NeedsLimitsThatWereNoTighter) {
  for (const Limits& tight : {Limits{.max_workspace_bytes = 8}, Limits{.deterministic_only = true},
                              Limits{.max_error = 0.1}, Limits{.denied = {"engine=5"}}}) {
    const Search limited{{tiled()}, Effort::normal, tight};
    const CacheEntry entry = make_entry(to_result(full_entry()), limited);
    EXPECT_TRUE(covers(full_entry(), limited));
    EXPECT_TRUE(covers(entry, limited));
    EXPECT_FALSE(covers(entry, {{tiled()}}));
  }
}

TEST(Covers, DenyingAKeptSettingTakesOneMoreSearch) {
  const LayerResult result = result_of({finalist("cudnn-graph", "engine=5", 10),
                                        finalist("cudnn-graph", "engine=6", 11), finalist("tiled", "tile=64", 30)});
  const Search denying{everything().providers, Effort::normal, {.denied = {"engine=5"}}};
  const CacheEntry unlimited = make_entry(result, everything());
  EXPECT_FALSE(covers(unlimited, denying));
  EXPECT_TRUE(covers(unlimited, {everything().providers, Effort::normal, {.denied = {"cudnn-graph", "engine=6"}}}));
  const CacheEntry both = merge_entries(unlimited, make_entry(result, denying));
  EXPECT_TRUE(covers(both, denying));
  EXPECT_TRUE(covers(both, everything()));
  EXPECT_EQ(lookup(both, denying.providers, denying.limits)->config, "engine=6");
}

TEST(Covers, IsFalseWhereNothingWasValid) {
  const Measurement failed{.provider = "tiled", .status = Status::over_limit, .reason = "out of memory"};
  EXPECT_FALSE(covers(make_entry(result_of({failed}), everything()), everything()));
}

TEST(Lookup, SkipsOnlyWhatIsStaleOrDenied) {
  const CacheEntry entry = full_entry();
  EXPECT_EQ(lookup(entry, std::vector{graph("9.20.0"), tiled()})->config, "tile=64");
  EXPECT_EQ(lookup(entry, std::vector{legacy(), graph(), tiled("2")})->config, "engine=5");
  EXPECT_EQ(lookup(entry, everything().providers, {.denied = {"tiled", "engine=5"}})->config, "gemm");
  EXPECT_EQ(lookup(entry, everything().providers, {.max_error = 1e-9}), nullptr);
}

TEST(ToResult, AwardsRolesAmongTheRequestedProviders) {
  const Layer layer{"other name", 7, full_entry().problem};
  const LayerResult hit = to_result(full_entry(), layer, {{legacy()}});
  EXPECT_EQ(hit.layer, layer);
  ASSERT_THAT(configs_of(hit.candidates), ElementsAre("gemm"));
  EXPECT_THAT(hit.candidates[0].roles, ElementsAre(Role::get_v7, Role::find, Role::cudnn_best, Role::winner));
  EXPECT_EQ(to_result(full_entry(), layer, everything()).candidates, full_entry().candidates);
}

TEST(Merge, ANarrowerSearchKeepsTheOtherProviders) {
  CacheEntry narrow = lone_entry(tiled(), "tile=32", 25, Effort::exhaustive);
  narrow.environment.cudnn = "9.20.0";
  const CacheEntry merged = merge_entries(full_entry(), narrow);
  EXPECT_THAT(configs_of(merged.candidates), ElementsAre("engine=5", "tile=32", "gemm"));
  EXPECT_EQ(holder_of(merged.candidates, Role::winner), "engine=5");
  EXPECT_EQ(holder_of(merged.candidates, Role::cudnn_best), "engine=5");
  EXPECT_EQ(holder_of(merged.candidates, Role::find), "gemm");
  EXPECT_EQ(merged.environment.cudnn, "9.19.0");
  EXPECT_TRUE(covers(merged, everything()));
  EXPECT_TRUE(covers(merged, {{tiled()}, Effort::exhaustive}));
  EXPECT_FALSE(covers(merged, {{graph()}, Effort::exhaustive}));
}

TEST(Merge, TheWinnerOfANarrowerSearchGetsNoLeadOverThoseThatItNeverMet) {
  const auto winner_after = [](const CacheEntry& older, double time_us) {
    return holder_of(merge_entries(older, lone_entry(graph("9.20.0"), "upgraded", time_us)).candidates, Role::winner);
  };
  const Measurement ours = finalist("tiled", "ours", 100);
  const CacheEntry ours_won = lone_entry(tiled(), "ours", 100);
  EXPECT_EQ(winner_after(ours_won, 102.9), "ours");
  EXPECT_EQ(winner_after(ours_won, 98), "ours");
  EXPECT_EQ(winner_after(ours_won, 96), "upgraded");
  const CacheEntry theirs_won =
      make_entry(result_of({finalist("cudnn-graph", "old", 90, {Role::winner}), ours}), everything());
  EXPECT_EQ(winner_after(theirs_won, 102.9), "ours");
}

TEST(Merge, ALookupBreaksATieAsTheLatestSearchDid) {
  // "a" comes first in the fixed order, but the search kept to "b", which ties with it. "big" loses by its limits or
  // by its objective.
  Measurement big = finalist("tiled", "big", 2);
  big.plan->workspace_bytes = 9;
  big.host_us = 50;
  Measurement chosen = finalist("tiled", "b", 10.1, {Role::winner});
  chosen.host_us = 4;
  const LayerResult again = result_of({big, finalist("tiled", "a", 10), chosen});
  const CacheEntry wide = make_entry(result_of({big}), {{tiled()}, Effort::exhaustive});
  for (const auto& [limits, objective] :
       {std::pair(Limits{.max_workspace_bytes = 0}, Objective::device), std::pair(Limits{}, Objective::eager)}) {
    const CacheEntry merged = merge_entries(wide, make_entry(again, {{tiled()}, Effort::normal, limits}), objective);
    EXPECT_EQ(lookup(merged, std::vector{tiled()}, limits, objective)->config, "b");
    EXPECT_EQ(holder_of(merged.candidates, Role::winner), "b");
    EXPECT_EQ(lookup(merged, std::vector{tiled()})->config, "big");
  }
  const CacheEntry unmet = make_entry(result_of({big}), {{tiled()}, Effort::normal, {.max_workspace_bytes = 0}});
  EXPECT_EQ(holder_of(merge_entries(wide, unmet).candidates, Role::winner), "big");
}

TEST(Merge, ACandidateFoundWrongDoesNotComeBackFromADeeperSearch) {
  const CacheEntry deep = lone_entry(tiled(), "rare", 8, Effort::exhaustive);
  LayerResult again = to_result(deep);
  again.candidates = {{.provider = "tiled", .config = "rare", .status = Status::wrong}};
  const CacheEntry merged = merge_entries(deep, make_entry(again, {{tiled()}, Effort::quick}));
  EXPECT_EQ(lookup(merged, std::vector{tiled()}), nullptr);
  EXPECT_FALSE(covers(merged, {{tiled()}, Effort::quick}));
}

TEST(Merge, ADeeperSearchOutlivesAShallowerOneButNotAnUpgrade) {
  const CacheEntry deep = lone_entry(tiled(), "rare", 8, Effort::exhaustive);
  const CacheEntry merged = merge_entries(deep, full_entry());
  EXPECT_EQ(holder_of(merged.candidates, Role::winner), "rare");
  EXPECT_EQ(merged.searched.size(), 3);
  EXPECT_TRUE(covers(merged, {{tiled()}, Effort::exhaustive}));
  EXPECT_EQ(merge_entries(deep, lone_entry(tiled(), "rare", 9)).candidates.at(0).time_us(), 9);

  const CacheEntry upgraded = lone_entry(tiled("2"), "new", 12, Effort::quick);
  EXPECT_EQ(merge_entries(deep, upgraded), upgraded);
}

}  // namespace
}  // namespace convtune::samples
