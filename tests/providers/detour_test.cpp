#include "providers/detour.hpp"

#include <gmock/gmock.h>

#include <set>
#include "providers/cpu.hpp"
#include "support/random_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

using testing::ElementsAre;

std::vector<std::string> configs_in(const std::vector<Proposal>& proposals) {
  std::vector<std::string> configs;
  for (const auto& proposal : proposals) configs.push_back(proposal.config);
  return configs;
}

TEST(ChunkDetour, TakesTheFewestEqualChunksUnderTwoToThe31) {
  const auto word = [](const char* text) {
    const auto routes = make_chunk_detour()->routes_for(parse_problem(text).problem);
    return routes.empty() ? std::nullopt : std::optional(routes.front().word);
  };
  EXPECT_EQ(word("n32c128h513w513_k128r3s3_stride2_xof256"), "chunk=16") << "its strides count the wider tensor";
  EXPECT_EQ(word("n64c128h513w513_k128r3s3_stride2"), "chunk=32");
  EXPECT_EQ(word("n63c128h513w513_k128r3s3_stride2"), std::nullopt);
  EXPECT_EQ(word("n9c1h4096w4096_k32r1s1_dgrad"), "chunk=3");
  EXPECT_EQ(word("n4099c1h1023w1023_k1r1s1"), "chunk=1376") << "an image has 2 bytes over a multiple of 4";
  EXPECT_EQ(word("n64c128h513w513_k128r3s3_wgrad"), std::nullopt);
  EXPECT_EQ(word("n2c514h2048w2048_k1r3s3"), std::nullopt) << "one image is too large already";
}

TEST(ChunkDetour, MatchesTheReferenceWithALastChunkOfAnotherSize) {
  Rig rig({});
  const auto provider = with_detour(make_cpu_direct_provider(), make_chunk_detour(1000));
  std::vector<KernelCase> cases;
  for (const char* text :
       {"n7c8h6w6_k4r3s3_bias+residual", "n7c8h6w6_k4r3s3_pre:imageaffine+up2hw_residual_xof16_yof6_residualof5",
        "n7c8h6w6_k4r3s3_nchw_dgrad"}) {
    const Problem problem = parse_problem(text).problem;
    EXPECT_THAT(configs_in(provider->propose(problem, Effort::normal)), ElementsAre("loops", "chunk=3 loops"));
    for (const char* config : {"chunk=3 loops", "chunk=100 loops"}) cases.push_back({provider.get(), problem, config});
  }
  expect_cases_to_verify(rig, cases);
  const auto reason = [&](const char* text, const char* config) {
    return error_of<Unsupported>([&] { provider->plan(parse_problem(text).problem, config); });
  };
  EXPECT_THAT(reason("n4c1h3w3_k1r1s1", "chunk=1 loops"), testing::HasSubstr("multiples of 8 bytes"));
  EXPECT_THAT(reason("n4c8h3w3_k8r1s1_wgrad", "chunk=2 loops"), testing::HasSubstr("whole batch"));
  EXPECT_THAT(reason("n4c8h3w3_k8r1s1", "chunk=0 loops"), testing::HasSubstr("bad configuration"));
}

/// Takes batches up to a limit, and refines each candidate into one that names the batch it was asked about.
class ChoosyProvider : public Provider, public TrialMemory {
 public:
  explicit ChoosyProvider(std::int64_t largest_batch) : largest_batch_(largest_batch) {}

  ProviderInfo info() const override { return {"choosy"}; }
  Operands lend(std::int64_t /*workspace_bytes*/) override { return {}; }
  std::unique_ptr<Plan> plan(const Problem& /*problem*/, const std::string& /*config*/) override { return nullptr; }

  std::vector<Proposal> propose(const Problem& problem, Effort /*effort*/) override {
    if (problem.n > largest_batch_) throw Unsupported("too large");
    return {{"first", {Role::heuristic}}};
  }

  std::vector<Proposal> refine(const Problem& problem, Effort /*effort*/, const Feedback& feedback,
                               TrialMemory& /*memory*/) override {
    std::vector<Proposal> proposals;
    for (const auto& measured : feedback.measured) proposals.push_back({measured.config + std::to_string(problem.n)});
    return proposals;
  }

 private:
  std::int64_t largest_batch_;
};

TEST(Detour, KeepsTheRoutesApartAndTakesOnlyARoleThatIsFree) {
  const Problem problem = parse_problem("n8c16h2w2_k16r1s1").problem;
  const auto taking = [](std::int64_t batch) {
    return with_detour(std::make_unique<ChoosyProvider>(batch), make_chunk_detour(300));
  };
  const auto both = taking(8)->propose(problem, Effort::normal);
  ASSERT_THAT(configs_in(both), ElementsAre("first", "chunk=4 first"));
  EXPECT_THAT(both[0].roles, ElementsAre(Role::heuristic));
  EXPECT_THAT(both[1].roles, testing::IsEmpty());
  EXPECT_THAT(taking(4)->propose(problem, Effort::normal).at(0).roles, ElementsAre(Role::heuristic));
  EXPECT_THROW(taking(1)->propose(problem, Effort::normal), Unsupported);

  ChoosyProvider memory(0);
  const Feedback feedback{.measured = {{.config = "chunk=4 a"}, {.config = "b"}, {}}};
  EXPECT_THAT(configs_in(taking(8)->refine(problem, Effort::normal, feedback, memory)),
              ElementsAre("b8", "chunk=4 a4"));
}

TEST(Detour, TakesNoRoleThatWasGivenForAnotherTypeOfOutput) {
  class PlainProvider : public ChoosyProvider {
   public:
    PlainProvider() : ChoosyProvider(1) {}

    std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
      if (problem.epilogue != Epilogue{}) throw Unsupported("fuses nothing");
      return ChoosyProvider::propose(problem, effort);
    }
  };
  Compiler compiler(90, "");
  const auto provider =
      with_detour(std::make_unique<PlainProvider>(), make_unfused_detour(imagined_gpu(90), compiler, Fusion::doubted));
  const auto roles = [&](const std::string& types) {
    return provider->propose(parse_problem("n1c16h2w2_k16r1s1_bias_" + types).problem, Effort::normal).at(0).roles;
  };
  EXPECT_THAT(roles("fp16"), ElementsAre(Role::heuristic));
  EXPECT_THAT(roles("int8_out:fp32"), ElementsAre(Role::heuristic));
  EXPECT_THAT(roles("int8"), testing::IsEmpty());
}

/// The first word of each configuration, once.
std::vector<std::string> routes_of(Provider& provider, const char* text) {
  std::vector<std::string> words;
  for (const auto& proposal : provider.propose(parse_problem(text).problem, Effort::quick)) {
    const std::string word =
        proposal.config.starts_with("unfused") ? proposal.config.substr(0, proposal.config.find(' ')) : "fused";
    if (std::ranges::count(words, word) == 0) words.push_back(word);
  }
  return words;
}

TEST(UnfusedDetour, TakesFromOurKernelsOnlyWhatTheyDeclineAndTheStatistics) {
  Compiler compiler(90, {});
  const auto hopper = take_named(make_own_providers(imagined_gpu(90), compiler), "hopper");
  const auto routes = [&](const char* steps) {
    return routes_of(*hopper, (std::string("n2c64h8w8_k64r3s3_") + steps).c_str());
  };
  EXPECT_THAT(routes("scale+bias+silu+residual_xof72_yof128"), ElementsAre("fused"));
  EXPECT_THAT(routes("bias+stats"), ElementsAre("fused", "unfused=statistics"));
  EXPECT_THAT(routes("tf32_bias+stats"), ElementsAre("unfused=statistics"));
  EXPECT_THAT(routes("pre:silu_bias"), ElementsAre("unfused=input"));
  EXPECT_THAT(routes("pre:silu_bias+stats"), ElementsAre("unfused=input", "unfused=input+statistics"));
  EXPECT_THAT(routes("bias_xof65"), ElementsAre("unfused=input"));
  EXPECT_THAT(routes("bias_yof65"), ElementsAre("unfused"));
}

TEST(UnfusedDetour, TriesEveryRouteOnAProviderThatIsDoubted) {
  Compiler compiler(90, {});
  const auto provider =
      with_detour(make_cpu_direct_provider(), make_unfused_detour(imagined_gpu(90), compiler, Fusion::doubted));
  EXPECT_THAT(routes_of(*provider, "n2c8h8w8_k8r3s3"), ElementsAre("fused"));
  EXPECT_THAT(routes_of(*provider, "n2c8h8w8_k8r3s3_bias+relu"), ElementsAre("fused", "unfused"));
  EXPECT_THAT(routes_of(*provider, "n2c8h8w8_k8r3s3_pre:relu_bias+stats"),
              ElementsAre("fused", "unfused=input", "unfused=statistics", "unfused=input+statistics", "unfused"));
}

TEST(FlippedDetour, GetsAQuickSearchBesideTheFilterInPlaceAndGoesOnOnlyIfItLeads) {
  Compiler compiler(90, {});
  const auto hopper = take_named(make_own_providers(imagined_gpu(90), compiler), "hopper");
  const auto flipped = [](const std::vector<Proposal>& proposals) {
    return std::ranges::count_if(proposals, [](const Proposal& own) { return own.config.starts_with("flipped"); });
  };
  const auto first_round = [&](const std::string& ending, Effort effort) {
    return hopper->propose(parse_problem("n8c64h28w28_k64r3s3_pad1_" + ending).problem, effort);
  };
  const auto few = flipped(first_round("dgrad", Effort::quick));
  EXPECT_EQ(flipped(first_round("dgrad", Effort::normal)), few);
  EXPECT_GT(flipped(first_round("dgrad", Effort::exhaustive)), few);
  EXPECT_GT(flipped(first_round("dgrad_const", Effort::normal)), few);
  EXPECT_GT(flipped(first_round("tf32_dgrad", Effort::normal)), few) << "it is the only route";

  const auto proposals = first_round("dgrad", Effort::normal);
  ChoosyProvider memory(0);
  for (const double flipped_us : {9.0, 11.0}) {
    const Feedback feedback{
        .measured = {
            {.config = proposals.front().config, .status = Status::ok, .timing = Timing{.time_us = 10}},
            {.config = proposals.back().config, .status = Status::ok, .timing = Timing{.time_us = flipped_us}}}};
    const Problem problem = parse_problem("n8c64h28w28_k64r3s3_pad1_dgrad").problem;
    EXPECT_EQ(flipped(hopper->refine(problem, Effort::normal, feedback, memory)) > 0, flipped_us < 10);
  }
}

TEST(Detour, ThatIsAProvidersOnlyRouteHasItsOwnNameAndNoRole) {
  const auto provider = only_by_detour("apart", std::make_unique<ChoosyProvider>(8), make_chunk_detour(300));
  EXPECT_EQ(provider->info().name, "apart");
  const auto proposals = provider->propose(parse_problem("n8c16h2w2_k16r1s1").problem, Effort::normal);
  ASSERT_THAT(configs_in(proposals), ElementsAre("chunk=4 first"));
  EXPECT_THAT(proposals[0].roles, testing::IsEmpty());
  EXPECT_THROW(provider->propose(parse_problem("n1c16h2w2_k16r1s1").problem, Effort::normal), Unsupported);
}

TEST(RelaidDetour, IsOnlyForAFamilyThatInsistsWhereTheLayoutsAgree) {
  Compiler compiler(90, {});
  const Device device = imagined_gpu(90);
  const Problem problem = parse_problem("n2c1h40w40_k1r9s9_nchw").problem;
  const auto configs = [&](const char* family) {
    return configs_in(take_named(make_own_providers(device, compiler), family)->propose(problem, Effort::quick));
  };
  EXPECT_THAT(configs("tiled"), testing::Each(testing::StartsWith("tile")));
  EXPECT_THAT(configs("depthwise"), testing::Contains(testing::StartsWith("relaid")));
  const auto apart = as_relaid_cudnn(std::make_unique<ChoosyProvider>(8), device, compiler);
  EXPECT_THROW(apart->propose(problem, Effort::quick), Unsupported);
}

/// So a kernel that was verified at two sizes is the very one that runs at a third.
TEST(OwnProviders, NeedTheSameKernelsAtEverySizeWithAnySize) {
  std::vector<std::string> started;
  Compiler compiler(90, {}, {}, {.may_compile = false, .started = &started});
  const Providers providers = make_own_providers(imagined_gpu(90), compiler);
  AwkwardProblems problems(9, 1e9);
  std::set<std::string> compared;
  for (int i = 0; i < 1500; ++i) {
    const Problem problem = problems.next_of_any_kind();
    Problem other = with_batch(problem, 3);
    other.h.size += 2 + (problem.prologue.upsampled[1] ? 0 : i % 2);
    other.w.size += 38 + (problem.prologue.upsampled[2] ? 0 : i / 2 % 2);
    for (const auto& provider : providers) {
      for (const std::string& config : first_configs(*provider, problem)) {
        if (!is_for_any_size(config)) continue;
        const auto sources_for = [&](const Problem& sized) {
          started.clear();
          provider->prepare(sized, {&config, 1});
          return started;
        };
        // A reshaping suits only some sizes, and is refused at the others.
        if (config.find("reshaped") != std::string::npos &&
            std::ranges::count(first_configs(*provider, other), config) == 0)
          continue;
        EXPECT_TRUE(sources_for(problem) == sources_for(other)) << to_text(problem) << " " << config;
        compared.insert(provider->info().name);
      }
    }
  }
  EXPECT_EQ(compared.size(), providers.size());
}

TEST(OwnProviders, SayWhyTheyHaveNoCandidate) {
  Compiler compiler(90, {});
  for (const auto& provider : make_own_providers(imagined_gpu(90), compiler)) {
    const auto reason = [&](const char* text) {
      return error_of<Unsupported>([&] { provider->propose(parse_problem(text).problem, Effort::quick); });
    };
    EXPECT_THROW(provider->plan(parse_problem("n1c16h8w8_k16r3s3").problem, "flipped x"), Unsupported);
    if (std::set<std::string>{"tiled", "hopper", "depthwise", "narrow", "strip"}.contains(provider->info().name))
      continue;
    EXPECT_EQ(reason("n1c16h8w8_k16r3s3_wgrad"), "has no kernel for wgrad");
    EXPECT_EQ(reason("n1c16h8w8_k16r3s3_stride2_dgrad"), "has no kernel for dgrad");
    EXPECT_THAT(reason("n1c16h8w8_k16r1s1_pad1_dgrad"), testing::HasSubstr("less padding"));
    if (provider->info().name == "stem" || provider->info().name == "expand") continue;
    EXPECT_EQ(reason("n1c16d4h8w8_k16t3r3s3_nchw_relu"), "has no kernel for three dimensions");
  }
}

}  // namespace
}  // namespace convtune
