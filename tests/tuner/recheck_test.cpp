#include "tuner/recheck.hpp"

#include <gmock/gmock.h>

#include "bench/local_testbed.hpp"
#include "cache/samples.hpp"
#include "providers/providers.hpp"
#include "support/gpu.hpp"
#include "tuner/search.hpp"

namespace convtune::samples {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The CPU's, but with the times that a test gives it, and configurations that turn out bad.
class RiggedTestbed : public LocalTestbed {
 public:
  RiggedTestbed() : LocalTestbed(query_device(std::nullopt), make_providers) {}

  std::vector<double> times_us{10};  ///< try by try; the last one lasts
  std::string wrong_config;
  std::set<Role> slower_ones_roles;
  std::string varying_config;

  std::vector<double> sample_us(const CandidateId& /*candidate*/, int /*launches*/, int count) override {
    return std::vector(static_cast<std::size_t>(count), times_us.at(std::min(calls_++ / 2, times_us.size() - 1)));
  }
  Verdict verify(const CandidateId& candidate) override {
    return candidate.config == wrong_config ? Verdict{"a mismatch"} : LocalTestbed::verify(candidate);
  }
  bool is_repeatable(const CandidateId& candidate, int /*runs*/) override { return candidate.config != varying_config; }

  LoadedProblem load(const Problem& problem, L2Mode l2) override {
    if (problem.n > 1) throw OutOfMemory("no room");
    return LocalTestbed::load(problem, l2);
  }

  CacheEntry entry() {
    LayerResult result =
        result_of({finalist("cpu-direct", "loops", 10), finalist("cpu-im2col", "block=64", 20, slower_ones_roles)});
    result.layer.problem = parse_problem("n1c2h4w4_k2r3s3").problem;
    return make_entry(result, {inventory().providers});
  }
  CheckedEntry check() { return recheck(*this, entry(), inventory().providers, {.pause_s = 0}); }

 private:
  std::size_t calls_ = 0;
};

TEST(Recheck, OneQuickSampleOrTheIntervalAndToleranceExcuseATime) {
  const Timing stored{100, 95, 110, 15};
  EXPECT_FALSE(is_slower_than(stored, std::vector{900.0, 121.0, 900.0}, 0.1));
  EXPECT_TRUE(is_slower_than(stored, std::vector{900.0, 122.0, 900.0}, 0.1));
}

TEST(Recheck, ADisturbanceThatPassesIsNoSlowdown) {
  RiggedTestbed testbed;
  testbed.times_us = {30, 50, 30, 40, 30, 11};
  const CheckedEntry checked = testbed.check();
  EXPECT_EQ(checked.status, CheckStatus::ok);
  EXPECT_EQ(checked.now_us, 11);
}

TEST(Recheck, OneThatLastsIs) {
  RiggedTestbed testbed;
  testbed.times_us = {30, 13};
  const CheckedEntry checked = testbed.check();
  EXPECT_EQ(checked.status, CheckStatus::slower);
  EXPECT_THAT(checked.findings, ElementsAre(HasSubstr("1.30x")));
}

TEST(Recheck, TimesTheUnlimitedChoiceBesideALimitedWinner) {
  RiggedTestbed testbed;
  testbed.slower_ones_roles = {Role::winner};
  testbed.times_us = {20};
  const CheckedEntry checked = testbed.check();
  EXPECT_EQ(checked.stored_us, 20);
  EXPECT_THAT(checked.findings, ElementsAre(HasSubstr("cpu-direct loops takes 2.00x")));
}

TEST(Recheck, AWrongCandidateCountsThoughItIsNotTheWinner) {
  RiggedTestbed testbed;
  testbed.wrong_config = "block=64";
  const CheckedEntry checked = testbed.check();
  EXPECT_EQ(checked.status, CheckStatus::wrong);
  EXPECT_THAT(checked.findings, ElementsAre("cpu-im2col block=64: wrong: a mismatch"));
}

TEST(Recheck, SoDoesAFalseClaimOfDeterminism) {
  RiggedTestbed testbed;
  testbed.varying_config = "loops";
  EXPECT_THAT(testbed.check().findings, ElementsAre(HasSubstr("loops: wrong: it is stored as deterministic")));
}

TEST(Recheck, AnEntryThatDoesNotFitFailsAlone) {
  RiggedTestbed testbed;
  std::vector entries(2, testbed.entry());
  entries[0].problem.n = 2;
  std::vector<std::size_t> started;
  const auto checks = recheck_all(testbed, entries, {}, [&](std::size_t index) { started.push_back(index); });
  EXPECT_THAT(started, ElementsAre(0, 1));
  EXPECT_EQ(checks.at(0).status, CheckStatus::failed);
  EXPECT_THAT(checks.at(0).findings, ElementsAre("no room"));
  EXPECT_EQ(checks.at(1).status, CheckStatus::ok);
}

TEST(RecheckGpu, PassesWhatWasJustTunedAndSeesASlowdown) {
  SKIP_WITHOUT_GPU();
  LocalTestbed testbed(query_device(0), make_providers);
  const Inventory inventory = testbed.inventory();
  const LayerResult result = search(testbed, result_of({}, 32).layer, inventory.environment,
                                    {.providers = inventory.providers, .effort = Effort::quick});
  CacheEntry entry = make_entry(result, {inventory.providers});
  EXPECT_THAT(recheck(testbed, entry, inventory.providers, {}).findings, testing::IsEmpty());
  for (Measurement& candidate : entry.candidates) candidate.timing = Timing{1, 1, 1, 15};
  EXPECT_EQ(recheck(testbed, entry, inventory.providers, {.pause_s = 0}).status, CheckStatus::slower);
}

}  // namespace
}  // namespace convtune::samples
