// The search, on a testbed whose candidates do what a script says.
#include "tuner/search.hpp"

#include <gmock/gmock.h>

#include "support/throws.hpp"

namespace convtune {
namespace {

struct Script {
  double screen_us = 0;
  double final_us = screen_us;
  int passes = 100;  ///< verifications before the first that fails
  bool crashes_in_finals = false;
};

class ScriptedTestbed : public Testbed {
 public:
  std::map<CandidateId, Script> scripts;
  std::map<std::string, std::vector<std::vector<Proposal>>> rounds;
  std::map<std::string, int> verifications;
  std::set<int> final_launches;
  std::vector<std::string> final_order;

  void add(const std::string& provider, std::size_t round, const Proposal& proposal, std::optional<Script> script) {
    rounds[provider].resize(std::max(rounds[provider].size(), round + 1));
    rounds[provider][round].push_back(proposal);
    if (script) scripts[{provider, proposal.config}] = *script;
  }

  std::vector<Measurement> run() {
    return search(*this, {}, {}, {.providers = {{.name = "vendor", .vendor = true}, {.name = "ours"}}}).candidates;
  }

  Inventory inventory() override { return {}; }
  void anticipate(const std::string& /*provider*/, const Problem& /*problem*/, Effort /*effort*/) override {}
  LoadedProblem load(const Problem& /*problem*/, L2Mode /*l2*/) override { return {{1, 1, 1}, 16}; }
  std::vector<Proposal> propose(const std::string& provider, Effort /*effort*/) override {
    if (!rounds.contains(provider)) throw Unsupported("not for this problem");
    return rounds.at(provider).at(0);
  }
  std::vector<Proposal> refine(const std::string& provider, Effort /*effort*/, const Feedback& feedback) override {
    const auto next = static_cast<std::size_t>(feedback.round) + 1;
    return next < rounds.at(provider).size() ? rounds.at(provider)[next] : std::vector<Proposal>{};
  }
  void prepare(const std::string& /*provider*/, const std::vector<std::string>& /*configs*/) override {}
  PlanInfo plan(const CandidateId& /*candidate*/) override { return {}; }
  double probe_us(const CandidateId& candidate, double /*give_up_us*/) override {
    return scripts.at(candidate).screen_us;
  }
  std::vector<double> sample_us(const CandidateId& candidate, int launches, int count) override {
    const Script& script = scripts.at(candidate);
    if (in_finals_ && script.crashes_in_finals) throw DeviceFault("illegal address");
    if (in_finals_) final_launches.insert(launches);
    if (in_finals_ && count == 3) final_order.push_back(candidate.config);
    return std::vector<double>(static_cast<std::size_t>(count), in_finals_ ? script.final_us : script.screen_us);
  }
  Verdict verify(const CandidateId& candidate) override {
    return {.fault = verifications[candidate.config]++ < scripts.at(candidate).passes ? "" : "mismatch", .error = 0};
  }
  double host_us(const CandidateId& /*candidate*/, int /*calls*/) override {
    in_finals_ = true;
    return 2;
  }

 private:
  bool in_finals_ = false;
};

const Measurement& named(const std::vector<Measurement>& all, const std::string& config) {
  return *std::ranges::find(all, config, &Measurement::config);
}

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
