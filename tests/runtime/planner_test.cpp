#include <gmock/gmock.h>

#include <thread>

#include "providers/detours/parts.hpp"
#include "runtime/made_up.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

using samples::finalist;
using testing::HasSubstr;

/// A configuration's name says how its plan behaves. Like a cuDNN handle, it cannot serve two threads at once.
class PretendedProvider : public Provider {
 public:
  explicit PretendedProvider(ProviderInfo info) : info_(std::move(info)) {}

  static inline std::atomic<int> cublas_loads = 0;

  ProviderInfo info() const override {
    ProviderInfo info = info_;
    if (info.vendor) info.versions["cublas"] = "13";
    cublas_loads += info.vendor ? 1 : 0;
    return info;
  }

  ProviderInfo outline() const override {
    ProviderInfo info = info_;
    if (info.vendor) info.versions["cublas"] = "";
    return info;
  }

  std::optional<double> scaling(const Problem& problem, const Problem& other,
                                const std::string& config) const override {
    if (!config.starts_with("rounds up to ")) return std::nullopt;
    return static_cast<double>(round_up(other.pixels(), problem.pixels())) / static_cast<double>(problem.pixels());
  }

  /// The graph API's first suggestion for a batch of 77 is doubtful, and all for one of 88 compile.
  Caveats caveats(const Problem& problem, const std::string& config) override {
    const bool is_graph = info_.name == "cudnn-graph";
    return {.compiles = config == "compiled" || (is_graph && problem.n == 88),
            .doubt = config == "sloppy" || (is_graph && problem.n == 77 && config == "atomic") ? "it is sloppy" : ""};
  }

  std::vector<Proposal> propose(const Problem& /*problem*/, Effort /*effort*/) override {
    return {{.config = "risky", .roles = {Role::heuristic}, .is_fit_to_guess = false},
            {"roomy"},
            {"atomic", {Role::heuristic}},
            {"modest"}};
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) override {
    use_handle();
    if (config == "even batches" && problem.n % 2 != 0) throw Unsupported("the batch is odd");
    return std::make_unique<CompoundPlan>(
        PlanInfo{.workspace_bytes = config == "roomy" ? 1000 * problem.n : 0, .deterministic = config != "atomic"},
        [this](const Operands& /*operands*/, cudaStream_t /*stream*/) { use_handle(); });
  }

 private:
  void use_handle() {
    EXPECT_FALSE(is_in_use_.exchange(true));
    std::this_thread::yield();
    is_in_use_ = false;
  }

  ProviderInfo info_;
  std::atomic<bool> is_in_use_ = false;
};

Providers pretended_providers(const Device& /*device*/, Compiler& /*compiler*/) {
  Providers providers;
  for (const auto& info : samples::everything().providers)
    providers.push_back(std::make_unique<PretendedProvider>(info));
  return providers;
}

class Planning : public testing::Test {
 protected:
  void hold(int batch, const std::vector<Measurement>& candidates) {
    entries.push_back(entry_on(device, providers_of(device, pretended_providers), text_at(batch), candidates));
  }

  const ChosenPlan& plan_at(int batch, const PlanRequest& request = {}) {
    chosen.reset();
    runtime.emplace(tuning_of(entries), device, "", pretended_providers);
    return chosen.emplace(runtime->plan(parse_problem(text_at(batch)).problem, request));
  }

  static std::string text_at(int batch) { return "n" + std::to_string(batch) + "c1h1w1_k1r1s1_fp32"; }

  Device device{.name = "pretended", .multiprocessors = 4};
  std::vector<CacheEntry> entries;
  std::optional<Runtime> runtime;
  std::optional<ChosenPlan> chosen;
};

TEST_F(Planning, RunsWhatFailedAtAnotherSizeOnlyWhereItWasVerified) {
  Measurement doubted = finalist("cudnn-graph", "atomic", 10);
  doubted.plan->notes = std::string(kFailedElsewhereNote) + "wrong at 3x5";
  hold(8, {doubted});
  EXPECT_EQ(plan_at(8).config, "atomic");
  EXPECT_EQ(plan_at(9).source, PlanSource::heuristic);
  EXPECT_EQ(plan_at(9).config, "roomy");
}

TEST_F(Planning, NamesTheDamagedLineOfTheProblemAskedFor) {
  hold(8, {finalist("tiled", "ours", 10)});
  hold(800, {finalist("tiled", "theirs", 10)});
  std::string text = cache_text_of(entries);
  text.erase(text.find("ours"), 5);
  Tuning tuning;
  tuning.contents.read(text);
  runtime.emplace(std::move(tuning), device, "", pretended_providers);
  EXPECT_THAT(runtime->plan(parse_problem(text_at(8)).problem, {}).notes,
              testing::AllOf(HasSubstr("line 2 of the cache is damaged"), testing::Not(HasSubstr("no entry"))));
}

TEST_F(Planning, SaysWhereAPlanComesFromAndWhatWasMeasured) {
  hold(8, {finalist("tiled", "ours", 10), finalist("cudnn-legacy", "best", 15),
           finalist("cudnn-graph", "first", 20, {Role::heuristic})});
  EXPECT_EQ(plan_at(8).source, PlanSource::tuned);
  EXPECT_EQ(chosen->record().entry, AnswerStatus::ok);
  EXPECT_EQ(chosen->record().cudnn_best->time_us(), 15);
  EXPECT_EQ(chosen->record().heuristic->time_us(), 20);
  EXPECT_FALSE(chosen->record().is_vendor || chosen->passed_over_stale);

  EXPECT_EQ(plan_at(6).source, PlanSource::nearest);
  EXPECT_EQ(chosen->config, "ours");
  EXPECT_EQ(chosen->record().entry, AnswerStatus::missing);
  EXPECT_EQ(chosen->record().batch, 8);

  EXPECT_EQ(plan_at(99).source, PlanSource::heuristic);
  EXPECT_EQ(chosen->provider + " " + chosen->config, "cudnn-graph atomic");
  EXPECT_FALSE(chosen->record().choice);
  EXPECT_THAT(error_of<NotTuned>([&] { plan_at(6, {.tuned_only = true}); }), HasSubstr("has no entry"));
  EXPECT_EQ(plan_at(6, {.may_guess = false}).source, PlanSource::nearest);
  EXPECT_THAT(error_of<NotTuned>([&] { plan_at(99, {.may_guess = false}); }), HasSubstr("has no entry"));
}

TEST_F(Planning, TakesTheFp32PlanForTf32WhereTheEnvironmentForbidsThat) {
  const std::string text = "n8c1h1w1_k1r1s1_tf32";
  hold(8, {finalist("tiled", "strict", 20)});
  entries.push_back(
      entry_on(device, providers_of(device, pretended_providers), text, {finalist("tiled", "rounds", 10)}));
  runtime.emplace(tuning_of(entries), device, "", pretended_providers);
  const Problem problem = parse_problem(text).problem;
  setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
  const ChosenPlan plan = runtime->plan(problem, {});
  const Record record = runtime->lookup(problem, {});
  unsetenv("NVIDIA_TF32_OVERRIDE");
  EXPECT_EQ(plan.config, "strict");
  EXPECT_THAT(plan.notes, HasSubstr("tf32 runs as fp32"));
  EXPECT_EQ(record.choice->config, "strict");
  EXPECT_EQ(runtime->plan(problem, {}).config, "rounds");
}

TEST_F(Planning, UsesNothingOfAnotherDevice) {
  hold(8, {finalist("tiled", "ours", 10)});
  ++device.multiprocessors;
  EXPECT_EQ(plan_at(8).source, PlanSource::heuristic);
  EXPECT_THAT(chosen->notes, HasSubstr("for other devices"));
}

TEST_F(Planning, PassesOverStaleCandidatesAloud) {
  hold(8, {finalist("tiled", "ours", 10), finalist("cudnn-legacy", "best", 15)});
  entries[0].searched.back().provider = samples::tiled("0");
  for (const int batch : {8, 7}) {
    EXPECT_EQ(plan_at(batch).config, "best");
    EXPECT_TRUE(chosen->passed_over_stale);
    EXPECT_THAT(chosen->notes, HasSubstr("at batch 8, tiled is stale (tiled 0, now 1)"));
  }
}

TEST_F(Planning, LoadsCublasOnlyForAPlanOrARecordThatDependsOnIt) {
  hold(8, {finalist("tiled", "ours", 10), finalist("cudnn-legacy", "best", 15)});
  hold(16, {finalist("cudnn-legacy", "best", 15), finalist("tiled", "ours", 20)});
  for (CacheEntry& entry : entries) entry.searched.front().provider.versions["cublas"] = "12";
  PretendedProvider::cublas_loads = 0;
  EXPECT_EQ(plan_at(8).config, "ours");
  EXPECT_EQ(PretendedProvider::cublas_loads, 0);
  EXPECT_EQ(chosen->record().entry, AnswerStatus::partly_stale);
  EXPECT_FALSE(chosen->record().cudnn_best);

  EXPECT_EQ(plan_at(16).config, "ours");
  EXPECT_THAT(chosen->notes, HasSubstr("cudnn-legacy is stale (cublas 12, now 13)"));
  hold(8, {finalist("tiled", "ours", 5)});
  entries.back().l2 = L2Mode::warm;
  EXPECT_FALSE(plan_at(8).passed_over_stale);
  entries[0].searched.front().provider.versions["cudnn"] = "9.0.0";
  EXPECT_TRUE(plan_at(8).passed_over_stale);
}

TEST_F(Planning, TakesTheNeighbourThatIsEstimatedFastestAtThisBatch) {
  hold(8, {finalist("tiled", "rounds up to 8", 10)});
  hold(32, {finalist("tiled", "rounds up to 32", 32)});
  EXPECT_EQ(plan_at(30).config, "rounds up to 32");
  EXPECT_EQ(plan_at(20).config, "rounds up to 8");
  EXPECT_EQ(chosen->record().batch, 8);
  hold(16, {finalist("tiled", "rounds up to 16", 1)});
  entries.back().l2 = L2Mode::warm;
  EXPECT_EQ(plan_at(20).config, "rounds up to 8");
  EXPECT_EQ(plan_at(20, {.l2 = L2Mode::warm}).config, "rounds up to 16");
  hold(24, {finalist("tiled", "no estimate", 90)});
  EXPECT_EQ(plan_at(20).config, "no estimate");
}

TEST_F(Planning, GivesWayToASuggestionThatIsExpectedToBeFasterAtThisBatch) {
  const auto rival = [](double time_us) { return finalist("cudnn-graph", "first", time_us, {Role::heuristic}); };
  hold(8, {finalist("tiled", "rounds up to 8", 10), finalist("tiled", "no estimate", 11), rival(12)});
  EXPECT_EQ(plan_at(3).config, "rounds up to 8");
  EXPECT_EQ(plan_at(13).config, "rounds up to 8");  // 20 us against at most 19.5
  EXPECT_EQ(plan_at(12).source, PlanSource::heuristic);
  EXPECT_THAT(chosen->notes, HasSubstr("the plan of batch 8 is expected to be slower"));

  EXPECT_EQ(plan_at(12, {.may_guess = false}).config, "rounds up to 8");
  EXPECT_EQ(plan_at(12, {.limits = {.deterministic_only = true}}).config, "rounds up to 8");
  EXPECT_THAT(chosen->notes, HasSubstr("'atomic': it is not deterministic"));

  hold(108, {rival(212)});
  entries.back().l2 = L2Mode::warm;
  EXPECT_EQ(plan_at(12).source, PlanSource::heuristic);
  entries.back().l2 = L2Mode::cold;
  EXPECT_EQ(plan_at(12).config, "rounds up to 8");  // 20 us against 20
  EXPECT_EQ(plan_at(11).source, PlanSource::heuristic);
}

TEST_F(Planning, GivesWayNeitherToASuggestionThatMustCompileNorOnStaleTimes) {
  hold(8, {finalist("tiled", "rounds up to 8", 10), finalist("cudnn-graph", "first", 12, {Role::heuristic})});
  EXPECT_EQ(plan_at(12).source, PlanSource::heuristic);
  EXPECT_EQ(plan_at(12, {.may_compile = false}).source, PlanSource::heuristic);
  entries[0].candidates[1].plan->notes = kCompiledNote;
  EXPECT_EQ(plan_at(12, {.may_compile = false}).source, PlanSource::nearest);

  hold(1000, {finalist("cudnn-graph", "first", 12, {Role::heuristic})});
  EXPECT_EQ(plan_at(15).source, PlanSource::heuristic);
  for (ProviderSearch& search : entries.back().searched) search.provider.versions["cublas"] = "12";
  EXPECT_EQ(plan_at(15).source, PlanSource::nearest);
}

TEST_F(Planning, CountsTheHostsTimeBeforeItGivesWayForAnEagerCaller) {
  Measurement rival = finalist("cudnn-graph", "first", 12, {Role::heuristic});
  rival.host_us = 30;
  hold(8, {finalist("tiled", "rounds up to 8", 10), rival});
  EXPECT_EQ(plan_at(12).source, PlanSource::heuristic);
  EXPECT_EQ(plan_at(12, {.objective = Objective::eager}).source, PlanSource::nearest);
}

TEST_F(Planning, HoldsEveryPlanToTheLimitsAtItsOwnBatch) {
  hold(8, {finalist("tiled", "roomy", 10), finalist("tiled", "even batches", 12)});
  const PlanRequest request{.limits = {.max_workspace_bytes = 8500, .deterministic_only = true}};
  EXPECT_EQ(plan_at(7, request).config, "roomy");
  EXPECT_EQ(plan_at(10, request).config, "even batches");
  EXPECT_EQ(plan_at(9, request).config, "modest");
  EXPECT_THAT(chosen->notes, HasSubstr("'even batches': the batch is odd"));
  EXPECT_THAT(chosen->notes, HasSubstr("'atomic': it is not deterministic"));
}

TEST_F(Planning, TakesNoSuggestionThatWasFoundWrong) {
  hold(500, {found_wrong(finalist("cudnn-graph", "atomic", 1, {Role::heuristic}))});
  entries[0].searched.at(1).provider = samples::graph("9.0.0");
  EXPECT_EQ(plan_at(8).config, "roomy");
  EXPECT_THAT(chosen->notes, HasSubstr("found it wrong"));
}

TEST_F(Planning, KeepsCudnnFromCompilingToo) {
  hold(8, {finalist("cudnn-graph", "compiled", 10), finalist("cudnn-graph", "precompiled", 12)});
  entries[0].candidates[0].plan->notes = kCompiledNote;
  EXPECT_EQ(plan_at(9, {.may_compile = false}).config, "precompiled");
  EXPECT_EQ(plan_at(8).config, "compiled");
  EXPECT_EQ(plan_at(8, {.may_compile = false}).config, "precompiled");
  EXPECT_EQ(plan_at(99, {.may_compile = false}).provider, "cudnn-graph");
  EXPECT_EQ(plan_at(88, {.may_compile = false}).provider, "cudnn-legacy");
}

TEST_F(Planning, RunsADoubtfulEngineOnlyWhereItWasVerified) {
  hold(8, {finalist("cudnn-graph", "sloppy", 10), finalist("cudnn-graph", "careful", 12)});
  EXPECT_EQ(plan_at(8).config, "sloppy");
  EXPECT_EQ(plan_at(8, {.may_compile = false}).config, "sloppy");
  EXPECT_EQ(plan_at(9).config, "careful");
  EXPECT_THAT(chosen->notes, HasSubstr("passed over cudnn-graph 'sloppy': it is sloppy"));
  EXPECT_EQ(plan_at(76).config, "atomic");
  EXPECT_EQ(plan_at(77).config, "roomy");
}

TEST_F(Planning, GivesAVendorsHandleToOneThreadAtATime) {
  plan_at(1);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      std::array<float, 3> memory{};
      for (int round = 0; round < 25; ++round) {
        const Operands operands{memory.data(), &memory[1], &memory[2]};
        chosen->runner.run(operands, 0, nullptr);
        runtime->plan(chosen->runner.problem(), {}).runner.run(operands, 0, nullptr);
      }
    });
  }
}

}  // namespace
}  // namespace convtune
