#include "tuner/search.hpp"

#include <gmock/gmock.h>

#include <random>

#include "scripted_testbed.hpp"
#include "support/throws.hpp"
#include "tuner/caching.hpp"
#include "tuner/screening.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

TEST(Search, ReportsAndDecidesByTheFinalsNotTheLuckiestSample) {
  ScriptedTestbed testbed;
  testbed.add("vendor", 0, {"library"}, Script{12});
  testbed.add("ours", 0, {"lucky"}, Script{10, 11});
  testbed.add("ours", 0, {"steady"}, Script{10.2});
  const auto all = testbed.run();
  EXPECT_EQ(find_role(all, Role::winner)->config, "steady");
  EXPECT_EQ(find_role(all, Role::cudnn_best)->config, "library");
  EXPECT_EQ(named(all, "lucky").timing, (Timing{11, 11, 11, 15}));
  EXPECT_EQ(named(all, "lucky").host_us, 2);
  EXPECT_EQ(testbed.final_launches.size(), 1);
  std::set<std::string> first_in_a_turn;
  for (std::size_t i = 0; i < testbed.final_order.size(); i += 3) first_in_a_turn.insert(testbed.final_order[i]);
  EXPECT_GT(first_in_a_turn.size(), 1);
}

TEST(Search, NeverLetsAWrongCandidateWinEvenIfItFailsLate) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"right"}, Script{10});
  testbed.add("ours", 0, {"wrong"}, Script{.screen_us = 1, .passes = 0});
  testbed.add("ours", 0, {"racy"}, Script{.screen_us = 5, .passes = 1});
  testbed.add("ours", 0, {"fragile"}, Script{.screen_us = 5.1, .crashes_in_finals = true});
  const auto all = testbed.run();
  EXPECT_EQ(find_role(all, Role::winner)->config, "right");
  EXPECT_EQ(named(all, "wrong").status, Status::wrong);
  EXPECT_EQ(named(all, "racy").status, Status::wrong);
  EXPECT_EQ(named(all, "fragile").status, Status::crashed);
  EXPECT_EQ(named(all, "").reason, "not for this problem");
  EXPECT_EQ(find_role(all, Role::cudnn_best), nullptr);
}

TEST(Search, BringsBackAPrunedCandidateWhenAllFasterOnesFail) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"racy"}, Script{.screen_us = 5, .passes = 1});
  testbed.add("ours", 0, {"slowest"}, Script{900});
  testbed.add("ours", 0, {"slow"}, Script{500});
  const auto all = testbed.run();
  ASSERT_NE(find_role(all, Role::winner), nullptr);
  EXPECT_EQ(find_role(all, Role::winner)->config, "slow");
}

TEST(Search, PrunesUnverifiedButMeasuresWhatALaterRoundGivesARole) {
  ScriptedTestbed testbed;
  testbed.add("vendor", 0, {"fast", {Role::get_v7}}, Script{10});
  testbed.add("vendor", 0, {"slow"}, Script{300});
  testbed.add("vendor", 0, {"found"}, Script{200});
  testbed.add("vendor", 1, {"found", {Role::find}, 180}, {});
  testbed.add("vendor", 2, {"climbed"}, Script{8});
  const auto all = testbed.run();
  EXPECT_EQ(named(all, "slow").status, Status::pruned);
  EXPECT_EQ(testbed.verifications["slow"], 0);
  EXPECT_TRUE(named(all, "found").is_ok_finalist());
  EXPECT_EQ(named(all, "found").claimed_us, 180);
  EXPECT_THAT(named(all, "climbed").roles, testing::UnorderedElementsAre(Role::winner, Role::cudnn_best));
}

TEST(Search, CompilesOurNextRoundWhileTheSecondVendorIsMeasured) {
  ScriptedTestbed testbed;
  testbed.options.providers = {{.name = "first", .vendor = true}, {.name = "second", .vendor = true}, {.name = "ours"}};
  testbed.add("first", 0, {"a"}, Script{10});
  testbed.add("second", 0, {"b"}, Script{10});
  testbed.add("ours", 0, {"c"}, Script{10});
  testbed.add("ours", 1, {"d"}, Script{10});
  testbed.add("second", 1, {"e"}, Script{10});
  testbed.run();
  EXPECT_THAT(testbed.screening_order, testing::ElementsAre("prepare a", "prepare b", "prepare c", "probe a", "probe c",
                                                            "prepare d", "probe b", "prepare e", "probe e", "probe d"));
}

TEST(Search, VariesNoFamilyThatAnotherOutclassesUnlessItIsExhaustiveOrALimitLeavesIt) {
  ScriptedTestbed testbed;
  testbed.options.providers = {{.name = "vendor", .vendor = true}, {.name = "far"}, {.name = "near"}, {.name = "best"}};
  for (const auto& [provider, time_us] : {std::pair{"vendor", 1.0}, {"far", 21.0}, {"near", 19.0}, {"best", 10.0}}) {
    testbed.add(provider, 0, {provider}, Script{time_us});
    testbed.add(provider, 1, {std::string("varied ") + provider}, Script{time_us});
  }
  const auto varied = [&] {
    std::vector<std::string> providers;
    for (const Measurement& candidate : testbed.run()) {
      if (candidate.config.starts_with("varied")) providers.push_back(candidate.provider);
    }
    return providers;
  };
  EXPECT_THAT(varied(), testing::UnorderedElementsAre("vendor", "near", "best"));
  testbed.options.effort = Effort::exhaustive;
  EXPECT_THAT(varied(), testing::Contains("far"));
  testbed.options.effort = Effort::normal;
  testbed.options.criteria.limits.denied = {"best"};
  EXPECT_THAT(varied(), testing::Contains("far"));
}

TEST(Search, NeverGivesUpOnAVendorBecauseWeAreFast) {
  ScriptedTestbed testbed;
  testbed.options.providers = {{.name = "first", .vendor = true}, {.name = "second", .vendor = true}, {.name = "ours"}};
  testbed.add("first", 0, {"slow"}, Script{500'000});
  testbed.add("second", 0, {"their best"}, Script{150'000});
  testbed.add("ours", 0, {"fast"}, Script{2000});
  EXPECT_THAT(named(testbed.run(), "their best").roles, testing::ElementsAre(Role::cudnn_best));

  testbed.runs.clear();
  testbed.options.is_out_of_time = [&] { return testbed.runs.contains("fast"); };
  const auto cut_short = testbed.run();
  EXPECT_EQ(find_role(cut_short, Role::winner)->config, "fast");
  EXPECT_EQ(find_role(cut_short, Role::cudnn_best), nullptr) << "the second vendor had no turn";
}

std::string winning_config(const std::vector<Measurement>& all) {
  const Measurement* winner = find_role(all, Role::winner);
  return winner ? winner->config : "nobody";
}

TEST(Search, DropsAVerySlowCandidateAfterOneRunEvenIfItIsTheFirstOfItsKindOrProvider) {
  ScriptedTestbed testbed;
  testbed.add("vendor", 0, {"fast"}, Script{10});
  testbed.add("vendor", 0, {"slow"}, Script{100});
  testbed.add("ours", 0, {"its only one"}, Script{2e6});
  testbed.add("vendor", 0, {"seconds"}, Script{.screen_us = 2e6, .plan = {.numerics = Numerics::fft}});
  const auto all = testbed.run();
  for (const char* config : {"slow", "seconds", "its only one"}) {
    EXPECT_EQ(named(all, config).status, Status::pruned);
    EXPECT_EQ(testbed.runs[config], 1);
  }
}

/// Each limit excludes a candidate that comes early, and is so much faster that it would prune all later ones.
void add_tempting_candidates(ScriptedTestbed& testbed) {
  testbed.add("ours", 0, {"roomy"}, Script{.screen_us = 1, .plan = {.workspace_bytes = 999}});
  testbed.add("ours", 0, {"atomic"}, Script{.screen_us = 2, .plan = {.workspace_bytes = 8, .deterministic = false}});
  testbed.add("ours", 0, {"liar"}, Script{.screen_us = 3, .plan = {.workspace_bytes = 8}, .repeats = 0});
  testbed.add("ours", 0, {"rough"}, Script{.screen_us = 4, .plan = {.workspace_bytes = 8}, .error = 0.1});
  testbed.add("ours", 0, {"engine=5"}, Script{.screen_us = 5, .plan = {.workspace_bytes = 8}});
  testbed.add("ours", 0, {"slower"}, Script{.screen_us = 900, .plan = {.workspace_bytes = 8}});
  testbed.add("ours", 0, {"allowed"}, Script{.screen_us = 500, .plan = {.workspace_bytes = 8}});
}

Limits all_four_limits() { return {100, true, 0.01, {"engine=5"}}; }

TEST(Limits, WhatTheyExcludePrunesNothingAllowedAndShowsWhatEachCosts) {
  ScriptedTestbed testbed;
  add_tempting_candidates(testbed);
  testbed.options.criteria.limits = all_four_limits();
  LayerResult result{.candidates = testbed.run()};
  EXPECT_EQ(winning_config(result.candidates), "allowed");
  EXPECT_EQ(named(result.candidates, "allowed").timing->samples, 15);
  std::vector<std::string> unbound;
  for (const unsigned lifted : {1, 2, 4, 8, 15})
    unbound.push_back(winner_without(result, all_four_limits(), lifted)->config);
  EXPECT_THAT(unbound, testing::ElementsAre("roomy", "atomic", "rough", "engine=5", "roomy"));
  EXPECT_EQ(testbed.last_feedback.measured.front().status, Status::over_limit);

  exclude_all(result.candidates, all_four_limits());
  EXPECT_EQ(named(result.candidates, "roomy").reason, "needs a workspace of 999 B (--max-workspace)");
  EXPECT_EQ(named(result.candidates, "liar").reason, "is not deterministic (--deterministic)");
}

TEST(Limits, CostEvenWhatIsTooLittleToUnseatAWinner) {
  for (const auto& [time_us, unbound] : {std::pair{97.5, "roomy"}, {99.5, "allowed"}}) {
    ScriptedTestbed testbed;
    testbed.add("ours", 0, {"roomy"}, Script{.screen_us = time_us, .spread_us = 0.5, .plan = {.workspace_bytes = 999}});
    testbed.add("ours", 0, {"allowed"}, Script{.screen_us = 100, .spread_us = 0.5});
    testbed.options.criteria.limits = all_four_limits();
    const LayerResult result{.candidates = testbed.run()};
    EXPECT_EQ(winner_without(result, all_four_limits(), 1)->config, unbound);
  }
}

TEST(Limits, CanKeepWhatTheyExcludeFromRunning) {
  ScriptedTestbed testbed;
  add_tempting_candidates(testbed);
  testbed.add("vendor", 0, {"library"}, Script{1});
  testbed.options.criteria.limits = all_four_limits();
  testbed.options.criteria.limits.denied.insert("vendor");
  testbed.options.skips_excluded = true;
  const auto all = testbed.run();
  EXPECT_EQ(winning_config(all), "allowed");
  for (const char* config : {"roomy", "atomic", "engine=5", "library"}) EXPECT_EQ(testbed.runs[config], 0) << config;
  EXPECT_TRUE(covers(entry_for({.candidates = all}, testbed.options, nullptr).value(), request_of(testbed.options)));
}

TEST(Determinism, ThatFailsOnlyOnceAndLateIsWithdrawnForGood) {
  for (const bool is_required : {false, true}) {
    ScriptedTestbed testbed;
    testbed.add("ours", 0, {"liar"}, Script{.screen_us = 5, .repeats = is_required ? 1 : 0});
    testbed.add("ours", 0, {"honest"}, Script{500});
    testbed.options.criteria.limits.deterministic_only = is_required;
    const auto all = testbed.run();
    EXPECT_FALSE(named(all, "liar").plan->deterministic);
    EXPECT_THAT(named(all, "liar").plan->notes, testing::HasSubstr("its runs differ"));
    EXPECT_EQ(winning_config(all), is_required ? "honest" : "liar");
  }
}

TEST(Search, SpendsLittleOnWhatIsCostlyAndTenTimesTooSlow) {
  ScriptedTestbed testbed;
  testbed.options.providers = {{.name = "vendor", .vendor = true}, {.name = "general"}, {.name = "special"}};
  testbed.add("vendor", 0, {"library", {Role::get_v7}}, Script{90'000});
  testbed.add("vendor", 1, {.roles = {Role::find}, .why_unknown = "too slow to ask"}, std::nullopt);
  for (const char* config : {"first", "second", "third"}) testbed.add("general", 0, {config}, Script{150'000});
  testbed.options.providers.push_back({std::string(kRelaidCudnn), true});
  for (const char* config : {"relaid", "relaid too"})
    testbed.add(std::string(kRelaidCudnn), 0, {config}, Script{500'000});
  testbed.add("special", 0, {"fast"}, Script{7000});
  const auto all = testbed.run();
  EXPECT_EQ(find_role(all, Role::winner)->config, "fast");
  EXPECT_EQ(named(all, "fast").timing->samples, 15);
  EXPECT_EQ(testbed.verifications["fast"], 2);

  EXPECT_EQ(find_role(all, Role::cudnn_best)->config, "library");
  EXPECT_EQ(named(all, "library").timing->samples, 1);
  EXPECT_EQ(testbed.verifications["library"], 1);
  EXPECT_EQ(testbed.runs["library"], 4) << "a probe, a verification, a sample, and a repetition";
  EXPECT_EQ(find_role(all, Role::find)->status, Status::pruned);
  EXPECT_EQ(find_role(all, Role::find)->reason, "too slow to ask");

  EXPECT_EQ(testbed.runs["first"], 1);
  EXPECT_EQ(testbed.runs["second"], 1);
  EXPECT_EQ(testbed.runs["third"], 0);
  EXPECT_EQ(testbed.runs["relaid"], 1);
  EXPECT_EQ(testbed.runs["relaid too"], 1);
  EXPECT_THAT(named(all, "third").reason, testing::StartsWith("not run"));

  testbed.options.effort = Effort::quick;
  EXPECT_THAT(named(testbed.run(), "relaid too").reason, testing::StartsWith("not run"));
}

TEST(Search, MeasuresInFullTheSlowCandidateThatALimitLeaves) {
  ScriptedTestbed testbed;
  testbed.options.criteria.limits.max_workspace_bytes = 0;
  testbed.add("vendor", 0, {"roomy"}, Script{.screen_us = 7000, .plan = {.workspace_bytes = 1}});
  for (const char* config : {"first", "second"}) testbed.add("ours", 0, {config}, Script{500'000});
  testbed.add("ours", 0, {"third"}, Script{400'000});
  const auto all = testbed.run();
  EXPECT_EQ(find_role(all, Role::winner)->config, "third");
  EXPECT_EQ(named(all, "third").timing->samples, 15);
}

TEST(Search, KeepsTheIncumbentOnATieEvenIfNobodyProposesIt) {
  for (const auto& [time_us, winner] : {std::pair{101.0, "old"}, {104.0, "new"}}) {
    ScriptedTestbed testbed;
    testbed.add("ours", 0, {"new"}, Script{.screen_us = 100, .spread_us = 5});
    testbed.scripts[{"ours", "old"}] = {.screen_us = 900, .final_us = time_us, .spread_us = 5};
    testbed.options.precedent.incumbent = {"ours", "old"};
    EXPECT_EQ(winning_config(testbed.run()), winner);
  }
}

TEST(Search, ClimbsFromTheIncumbentOnlyOnceItsProviderProposesIt) {
  for (const bool is_proposed : {false, true}) {
    ScriptedTestbed testbed;
    testbed.add("ours", 0, {"first"}, Script{100});
    testbed.add("ours", 1, {is_proposed ? "old" : "second"}, Script{95});
    testbed.scripts[{"ours", "old"}] = {90};
    testbed.options.precedent.incumbent = {"ours", "old"};
    EXPECT_EQ(winning_config(testbed.run()), "old");
    EXPECT_EQ(std::ranges::count(testbed.last_feedback.measured, "old", &Measurement::config), is_proposed ? 1 : 0);
  }
}

TEST(Search, ForEagerUseKeepsWhatIsQuickToLaunchAndStillFindsTheDevicesBest) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"three kernels"}, Script{.screen_us = 4, .host_us = 90});
  testbed.add("ours", 0, {"one kernel"}, Script{50});
  testbed.add("ours", 0, {"four kernels"}, Script{.screen_us = 3, .host_us = 120});
  EXPECT_EQ(winning_config(testbed.run()), "four kernels");
  testbed.options.criteria.objective = Objective::eager;
  const CacheEntry entry = entry_for({.candidates = testbed.run()}, testbed.options, nullptr).value();
  EXPECT_EQ(winning_config(entry.candidates), "one kernel");
  EXPECT_EQ(winning_config(recall(entry, {}, testbed.options).candidates), "one kernel");
  EXPECT_EQ(lookup(entry, testbed.options.providers)->config, "four kernels");
}

TEST(Search, ThatRunsOutOfTimeGivesAVerifiedWinnerAndNoCacheEntry) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"first"}, Script{10});
  testbed.add("ours", 1, {"never"}, Script{1});
  testbed.options.is_out_of_time = [&] { return testbed.runs["first"] > 0; };
  const auto all = testbed.run();
  EXPECT_EQ(winning_config(all), "first");
  EXPECT_EQ(named(all, "never").reason, kOutOfTime);
  EXPECT_EQ(entry_for({.candidates = all}, testbed.options, nullptr), std::nullopt);
}

TEST(Search, FlagsTheTimesThatWereDisturbed) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"calm"}, Script{10});
  testbed.add("ours", 0, {"finalist"}, Script{.screen_us = 10, .is_disturbed = true});
  testbed.add("ours", 0, {"pruned"}, Script{.screen_us = 20, .is_disturbed = true});
  const auto all = testbed.run();
  EXPECT_EQ(disturbance_of(named(all, "calm")), "");
  EXPECT_EQ(named(all, "finalist").plan->notes, "timed while it was hot");
  EXPECT_EQ(disturbance_of(named(all, "pruned")), "it was hot");
}

TEST(Caching, ALookupGivesTheSearchsOwnChoice) {
  std::mt19937 random(1);
  const auto draw = [&](int most) { return std::uniform_int_distribution(0, most)(random); };
  for (int round = 0; round < 60; ++round) {
    ScriptedTestbed testbed;
    testbed.add("ours", 0, {"safe"}, Script{110});
    for (int i = 0; i < 8; ++i) {
      testbed.add(draw(1) == 1 ? "ours" : "vendor", 0, {std::to_string(i)},
                  Script{.screen_us = 100 + draw(8) / 2.0,
                         .spread_us = draw(4) / 2.0,
                         .host_us = 100.0 * draw(1) + draw(6),
                         .plan = {.workspace_bytes = draw(3), .deterministic = draw(3) > 0},
                         .error = draw(3) / 10.0});
    }
    SearchOptions& options = testbed.options;
    options.criteria = {{draw(4), draw(1) == 1, draw(4) / 10.0, {std::to_string(draw(7))}}, Objective(draw(1))};
    const auto all = testbed.run();
    const CacheEntry entry = entry_for({.candidates = all}, options, nullptr).value();
    ASSERT_EQ(winning_config(recall(entry, {}, options).candidates), winning_config(all));
    for (const Limits& stated : {options.criteria.limits, Limits{}})
      ASSERT_EQ(lookup(entry, options.providers, stated, options.criteria.objective)->config, winning_config(all));
  }
}

TEST(Caching, ANarrowerSearchTakesNothingFromAWiderOne) {
  for (const bool skips_excluded : {false, true}) {
    ScriptedTestbed testbed;
    testbed.add("vendor", 0, {"roomy", {Role::heuristic}}, Script{.screen_us = 1, .plan = {.workspace_bytes = 9}});
    testbed.add("vendor", 0, {"lean"}, Script{5});
    const CacheEntry wide = entry_for({.candidates = testbed.run()}, testbed.options, nullptr).value();
    testbed.options.criteria.limits.max_workspace_bytes = 0;
    testbed.options.skips_excluded = skips_excluded;
    const CacheEntry both = merge_entries(wide, *entry_for({.candidates = testbed.run()}, testbed.options, &wide));
    EXPECT_EQ(lookup(both, testbed.options.providers)->config, "roomy");
    EXPECT_EQ(winning_config(recall(both, {}, testbed.options).candidates), "lean");
  }
}

TEST(Caching, TheOldTimesOfADeeperSearchDoNotBeatANewChoice) {
  ScriptedTestbed testbed;
  testbed.add("ours", 0, {"usual"}, Script{.screen_us = 10, .plan = {.workspace_bytes = 8}});
  testbed.add("ours", 1, {"rare"}, Script{.screen_us = 10.4, .host_us = 1, .plan = {.workspace_bytes = 8}});
  const CacheEntry deep = entry_for({.candidates = testbed.run()}, testbed.options, nullptr).value();
  // A quick search on a slower day, which beats the rare one in everything.
  testbed.rounds["ours"].pop_back();
  testbed.scripts[{"ours", "usual"}].final_us = 12;
  testbed.scripts[{"ours", "rare"}] = {.screen_us = 15, .plan = {.workspace_bytes = 8}};
  testbed.options.effort = Effort::quick;
  testbed.options.precedent = precedent_in(deep, testbed.options);
  const CacheEntry both = merge_entries(deep, *entry_for({.candidates = testbed.run()}, testbed.options, &deep));
  EXPECT_EQ(lookup(both, testbed.options.providers)->config, "usual");
}

TEST(SelectProviders, TakesNamesAndTheirStems) {
  const std::vector<ProviderInfo> all{{"cudnn-legacy"}, {"cudnn-graph"}, {"tiled"}};
  EXPECT_EQ(select_providers(all, {}), all);
  EXPECT_EQ(select_providers(all, std::vector<std::string>{"tiled", "cudnn"}), all);
  EXPECT_EQ(select_providers(all, std::vector<std::string>{"tiled", "tiled"}).size(), 1);
  EXPECT_EQ(error_of([&] { select_providers(all, std::vector<std::string>{"tile"}); }),
            "unknown provider 'tile': this device has cudnn-legacy, cudnn-graph, tiled");
}

}  // namespace
}  // namespace convtune
