#include "runtime/choice.hpp"

#include <gmock/gmock.h>

#include "runtime/made_up.hpp"

namespace convtune {
namespace {

using samples::finalist;
using testing::ElementsAre;
using testing::IsEmpty;

CacheEntry race_at(int batch, double own_us, double heuristic_us, const std::string& config = "") {
  return make_entry(
      samples::result_of({finalist("tiled", config.empty() ? "for " + std::to_string(batch) : config, own_us),
                          finalist("cudnn-graph", "suggested", heuristic_us, {Role::heuristic})},
                         batch),
      samples::everything());
}

std::vector<std::string> chosen_configs(const std::vector<RecordedChoice>& choices) {
  std::vector<std::string> configs;
  for (const RecordedChoice& choice : choices) configs.push_back(choice.candidate->config);
  return configs;
}

Problem sample_at(int batch, int side = 56) {
  Problem problem = samples::result_of({}, batch).layer.problem;
  problem.h.size = problem.w.size = side;
  return problem;
}

std::vector<std::string> nearest_to(int batch, const LayerEntries& entries, const PlanRequest& request = {}) {
  return chosen_configs(nearest_choices(entries, sample_at(batch), samples::everything().providers, request));
}

std::vector<std::string> tuned_at(int batch, const LayerEntries& entries, const PlanRequest& request = {}) {
  return chosen_configs(tuned_choices(entries, sample_at(batch), samples::everything().providers, request));
}

TEST(NearestChoice, GoesByTheRatioOfBatches) {
  const LayerEntries entries{race_at(1, 5, 9), race_at(8, 10, 20), race_at(32, 20, 40), race_at(128, 60, 90)};
  EXPECT_THAT(nearest_to(3, entries), ElementsAre("for 8", "for 1"));
  EXPECT_THAT(nearest_to(20, entries), ElementsAre("for 32", "for 8"));
  EXPECT_THAT(nearest_to(48, entries), ElementsAre("for 32", "for 128"));
  EXPECT_THAT(nearest_to(100, entries), ElementsAre("for 128", "for 32"));
  EXPECT_THAT(nearest_to(64, entries), ElementsAre("for 128", "for 32"));
}

TEST(NearestChoice, ReachesFarOnlyUpwardsFromAFullGpu) {
  EXPECT_THAT(nearest_to(33, {race_at(8, 10, 20)}), IsEmpty());
  EXPECT_THAT(nearest_to(800, {race_at(8, 200, 300)}), ElementsAre("for 8"));
  EXPECT_THAT(nearest_to(1, {race_at(8, 200, 300)}), IsEmpty());
}

TEST(NearestChoice, NeedsALeadThatGrowsWithTheDistance) {
  EXPECT_THAT(nearest_to(16, {race_at(8, 50, 51.5)}), ElementsAre("for 8"));
  EXPECT_THAT(nearest_to(32, {race_at(8, 50, 51.5)}), IsEmpty());
}

TEST(NearestChoice, LetsNoFartherEntryOverruleTheNearest) {
  EXPECT_THAT(nearest_to(30, {race_at(8, 10, 20), race_at(32, 41, 40)}), IsEmpty());
}

TEST(NearestChoice, LooksPastAStaleEntry) {
  CacheEntry stale = race_at(32, 20, 40);
  for (ProviderSearch& search : stale.searched) search.provider.versions["nvrtc"] = "1";
  EXPECT_THAT(nearest_to(30, {race_at(8, 10, 20), stale}), ElementsAre("for 8"));
}

TEST(NearestChoice, HasNoRivalInASuggestionThatTheCallerCannotTake) {
  CacheEntry entry = race_at(8, 30, 20);
  entry.candidates.front().plan->deterministic = false;
  EXPECT_THAT(nearest_to(9, {entry}), IsEmpty());
  EXPECT_THAT(nearest_to(9, {entry}, {.limits = {.deterministic_only = true}}), ElementsAre("for 8"));
}

TEST(NearestChoice, HasNoRivalInASuggestionThatCompilesWhereThatIsForbidden) {
  CacheEntry entry = race_at(8, 21, 20);
  EXPECT_THAT(nearest_to(9, {entry}, {.may_compile = false}), IsEmpty());
  entry.candidates.front().plan->notes = kCompiledNote;
  EXPECT_THAT(nearest_to(9, {entry}), IsEmpty());
  EXPECT_THAT(nearest_to(9, {entry}, {.may_compile = false}), ElementsAre("suggested", "for 8"));
}

TEST(NearestChoice, HasNoRivalInASuggestionThatAddsInLowerPrecision) {
  CacheEntry entry = race_at(8, 30, 20);
  entry.candidates.front().plan->notes = kLowerPrecisionNote;
  EXPECT_THAT(nearest_to(9, {entry}), testing::Contains("for 8"));
  EXPECT_THAT(nearest_to(9, {entry}, {.may_guess = false}), IsEmpty());
}

TEST(NearestChoice, NeverTakesWhatWasWrongAtAnyBatch) {
  CacheEntry far = race_at(1000, 10, 20, "for 8");
  far.candidates.front().status = Status::wrong;
  EXPECT_THAT(nearest_to(9, {race_at(8, 10, 20), far}), IsEmpty());
  EXPECT_THAT(tuned_at(8, {race_at(8, 10, 20), far}), ElementsAre("for 8", "suggested"));
}

Measurement lender(const std::string& provider, const std::string& config, double time_us) {
  Measurement candidate = finalist(provider, config, time_us);
  candidate.second_size = "43x45";
  return candidate;
}

std::vector<std::string> lent_to(int side, std::vector<Measurement> candidates, double heuristic_us = 20) {
  candidates.push_back(finalist("cudnn-graph", "suggested", heuristic_us, {Role::heuristic}));
  const LayerEntries entries{make_entry(samples::result_of(candidates, 8), samples::everything())};
  return chosen_configs(nearest_choices(entries, sample_at(8, side), samples::everything().providers, {}));
}

TEST(NearestChoice, LendsToAnotherSizeOnlyWhatWasVerifiedAtASecond) {
  EXPECT_THAT(lent_to(64, {finalist("tiled", "fixed", 10)}), IsEmpty());
  EXPECT_THAT(lent_to(64, {finalist("tiled", "fixed", 10), lender("tiled", "any", 11), lender("tiled", "wide", 30)}),
              ElementsAre("any", "wide"));
}

TEST(NearestChoice, ReachesFourTimesTheSideEitherWay) {
  for (const int side : {14, 224}) EXPECT_THAT(lent_to(side, {lender("tiled", "any", 10)}), ElementsAre("any"));
  for (const int side : {13, 225}) EXPECT_THAT(lent_to(side, {lender("tiled", "any", 10)}), IsEmpty());
}

TEST(NearestChoice, PrefersOursAtAnotherSizeUnlessItWasClearlySlower) {
  EXPECT_THAT(lent_to(64, {lender("cudnn-legacy", "theirs", 10), lender("tiled", "any", 11)}), ElementsAre("any"));
  EXPECT_THAT(lent_to(64, {lender("cudnn-legacy", "theirs", 10), lender("tiled", "any", 12)}),
              ElementsAre("theirs", "any"));
  EXPECT_THAT(lent_to(64, {lender("tiled", "any", 22)}), ElementsAre("any"));
  EXPECT_THAT(lent_to(64, {lender("tiled", "any", 24)}), IsEmpty());
}

TEST(TunedChoice, PrefersOneL2ModeAndHeedsTheOthersVerdict) {
  CacheEntry warm = race_at(8, 5, 9, "warm");
  warm.l2 = L2Mode::warm;
  EXPECT_EQ(tuned_at(8, {warm, race_at(8, 10, 20)}).front(), "for 8");
  EXPECT_EQ(tuned_at(8, {race_at(8, 10, 20), warm}, {.l2 = L2Mode::warm}).front(), "warm");
  EXPECT_EQ(tuned_at(8, {warm}).front(), "warm");
  warm.candidates.push_back(found_wrong(finalist("tiled", "for 8", 1)));
  EXPECT_EQ(tuned_at(8, {warm, race_at(8, 10, 20)}).front(), "suggested");
}

TEST(TunedChoice, RanksByTheObjective) {
  CacheEntry entry = race_at(8, 10, 20);
  entry.candidates.front().host_us = 30;
  EXPECT_THAT(tuned_at(8, {entry}), ElementsAre("for 8", "suggested"));
  EXPECT_THAT(tuned_at(8, {entry}, {.objective = Objective::eager}), ElementsAre("suggested", "for 8"));
}

}  // namespace
}  // namespace convtune
