// What can be shown of the kernels with no GPU: that they compile, and that every problem has candidates.
#include <gmock/gmock.h>

#include "bench/backend.hpp"
#include "core/problem_text.hpp"
#include "kernels/hopper/hopper.hpp"
#include "kernels/hopper/inputs.hpp"
#include "kernels/im2col/im2col.hpp"
#include "kernels/steps/pointwise.hpp"
#include "kernels/steps/rearrange.hpp"
#include "kernels/steps/statistics.hpp"
#include "kernels/steps/winograd.hpp"
#include "providers/providers.hpp"
#include "support/awkward_problems.hpp"
#include "support/compiles.hpp"
#include "support/gpu.hpp"
#include "support/random_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

class EveryTarget : public testing::TestWithParam<int> {};

TEST_P(EveryTarget, CompilesEachFamilyThatAppliesAndTheVerifier) {
  Compiler compiler(GetParam(), {}, bench_sources());
  std::vector<std::string> sources{timer_source()};
  for (const DataType type : {DataType::fp16, GetParam() == 90 ? DataType::fp64 : DataType::tf32})
    add_verifier_sources(sources, type);
  const Problem fused = parse_problem("n2c24h8w8_k24r3s3_pre:imageaffine+silu+up2hw_bias+residual+gelu+stats").problem;
  for (const auto kind : {PointwiseStep::Kind::prologue, PointwiseStep::Kind::epilogue})
    sources.push_back(PointwiseStep::source(fused, kind));
  sources.insert(sources.end(), {StatisticsStep::source(fused), StatisticsJoin::source(fused.dtype)});
  sources.push_back(RearrangeStep::source(fused.dtype, {{Tensor::w, to_flipped_filter(fused)},
                                                        rearrangement_of(fused, Tensor::y, true, to_channels_first)}));
  for (const auto when : {WinogradStep::When::before, WinogradStep::When::after})
    sources.push_back(
        WinogradStep::source(parse_problem("n2c16h8w8_k32r3s3_fp32_nchw_bias").problem, when, GetParam() == 90));
  std::set<std::string> applied;
  for (const auto& family : make_families(imagined_gpu(GetParam()), compiler)) {
    for (const char* text :
         {"n8c64h28w28_k96r3s3_pad1_fp16_nhwc", "n8c3h33w31_k10r5s5_stride2_bf16_nchw",
          "n2c24h9w9_k24r3s3_g4_tf32_nhwc", "n2c16h8w8_k32r1s1_fp32_nchw", "n2c5h9w9_k7r2s3_dil2_fp64_nhwc_silu",
          "n2c24h9w9_k24r3s3_g24_bf16_bias+relu6", "n2c3h9w9_k24r3s3_residual+silu", "n2c16h9w9_k3r3s3_tf32",
          "n1c1h60w60_k1r31s31_fp32", "n2c8h9w9_k8r3s3_g8_nchw", "n2c8h9w9_k8r3s3_g2_wgrad",
          GetParam() == 80 || GetParam() == 100 ? "n2c16d4h9w9_k16t3r3s3_stride2_g16_dgrad"
                                                : "n9c16h40w40_k16r3s3_g16_bf16_wgrad"}) {
      const Problem problem = parse_problem(text).problem;
      const auto refusal = error_of<Unsupported>([&] {
        // The last is for any size.
        const auto proposals = family->propose(problem, Effort::quick);
        sources.push_back(family->source(problem, (GetParam() == 100 ? proposals.back() : proposals.front()).config));
      });
      if (refusal == "(no error)") applied.insert(family->info().name);
    }
  }
  std::set<std::string> expected{"im2col"};
  if (GetParam() >= 80)
    expected.insert({"tiled", "depthwise", "window", "stem", "head", "plane", "narrow", "strip", "expand"});
  if (GetParam() == 90) expected.insert("hopper");
  EXPECT_EQ(applied, expected);
  expect_all_to_compile(compiler, sources);
}

INSTANTIATE_TEST_SUITE_P(Sm, EveryTarget, testing::Values(std::max(nvrtc_capabilities().front(), 70), 80, 90, 100, 120),
                         testing::PrintToStringParamName());

/// All that tuning cuDNN and im2col and running their plans needs, from Volta on.
TEST(EveryKnownTarget, CompilesTheTimerTheVerifierAndTheSteps) {
  const Problem fused = parse_problem("n2c24h8w8_k24r3s3_bf16_pre:affine+silu_bias+gelutanh+stats").problem;
  std::deque<Compiler> compilers;
  std::vector<std::vector<std::string>> sources;
  for (const int capability : nvrtc_capabilities()) {
    if (capability < 70) continue;
    Compiler& compiler = compilers.emplace_back(capability, "", bench_sources());
    const auto im2col = make_im2col_family(imagined_gpu(capability), compiler);
    const Problem plain = without_steps(fused);
    sources.push_back({timer_source(), PointwiseStep::source(fused, PointwiseStep::Kind::epilogue),
                       im2col->source(plain, im2col->rank(plain, 1).at(0))});
    add_verifier_sources(sources.back(), DataType::fp16);
    for (const std::string& source : sources.back()) compiler.start(source, Need::soon);
  }
  ASSERT_GE(compilers.size(), 8);
  for (std::size_t i = 0; i < compilers.size(); ++i) expect_all_to_compile(compilers[i], sources[i]);
}

TEST(HopperFamily, CompilesEveryVariation) {
  Compiler compiler(90, {});
  const auto family = make_hopper_family(imagined_gpu(90), compiler);
  std::vector<std::string> sources;
  for (const auto& [problem, config] : std::vector<std::pair<const char*, const char*>>{
           {"n32c64h56w56_k64r3s3_pad1",
            "tile_m=128 tile_n=64 warpgroups=2 stages=4 pingpong=1 resident=1 bulk_store=1"},
           {"n32c256h14w14_k512r3s3_pad1_bf16", "tile_m=192 tile_n=192 warpgroups=3 stages=3 multicast=1"},
           {"n32c24h56w56_k288r1s1", "tile_m=64 tile_n=144 tile_c=32 warpgroups=1 stages=4 blocks=2 multicast=2"},
           {"n3c64h13w11_k128r1s1_bias+residual+relu", "tile_m=64 tile_n=128 warpgroups=1 stages=3 bulk_store=1"},
           {"n3c64h13w11_k128r3s3_scale+tanh+residual+imagestats_yof256",
            "tile_m=128 tile_n=128 warpgroups=2 stages=3 any_size=1"},
           {"n2c32d9h20w20_k32t3r3s3", "tile_m=128 tile_n=32 tile_c=32 warpgroups=2 stages=3 halo=2"},
           {"n2c64d9h9w9_k64t3r3s3_stride2_dgrad", "tile_m=64 tile_n=64 warpgroups=1 stages=3 multicast=1"},
           {"n8c64h28w28_k64r3s3_wgrad", "tile_m=64 tile_n=192 warpgroups=1 stages=3 split=2 parts=4"},
           {"n3c64h13w11_k128r1s1_nchw", "tile_m=64 tile_n=128 warpgroups=1 stages=3"},
           {"n1c48h7w7_k3r3s3_g3", "tile_m=64 tile_n=16 tile_c=16 warpgroups=1 stages=3 split=3"}}) {
    sources.push_back(family->source(parse_problem(problem).problem, config));
  }
  expect_all_to_compile(compiler, sources);
}

TEST(HopperFamily, NeverRanksAPairThatSharesItsMultiprocessor) {
  Compiler compiler(90, {});
  const auto all =
      make_hopper_family(imagined_gpu(90), compiler)->rank(parse_problem("n32c96h56w56_k24r1s1").problem, SIZE_MAX);
  EXPECT_THAT(all, testing::Contains(testing::HasSubstr("multicast")));
  EXPECT_THAT(all, testing::Each(testing::Not(testing::ContainsRegex("blocks=.*multicast"))));
}

TEST(HopperFamily, TriesAWeightGradientInTilesOfSeveralHeights) {
  Compiler compiler(90, {});
  const auto few = make_hopper_family(imagined_gpu(90), compiler)
                       ->rank(parse_problem("n2c320h128w128_k320r3s3_pad1_wgrad").problem, 6);
  EXPECT_THAT(few.front(), testing::StartsWith("tile_m=64 "));
  EXPECT_THAT(few, testing::Contains(testing::Not(testing::StartsWith("tile_m=64 "))));
}

TEST(HopperFamily, SaysWhyItHasNoCandidate) {
  Compiler compiler(90, {});
  const auto family = make_hopper_family(imagined_gpu(90), compiler);
  const auto reason = [&](const char* text) {
    return error_of<Unsupported>([&] { family->rank(parse_problem(text).problem, 1); });
  };
  EXPECT_THAT(reason("n1c64h8w8_k64r1s1_fp32"), testing::HasSubstr("neither fp32 nor fp64"));
  EXPECT_THAT(reason("n1c9h8w8_k1r1s1"), testing::HasSubstr("more room"));
  EXPECT_THAT(reason("n1c3h8w8_k64r1s1"), testing::HasSubstr("too few input channels"));
  EXPECT_THAT(reason("n1c64h80w80_k64r1s1_stride9"), testing::HasSubstr("strides up to 8"));
  EXPECT_THAT(reason("n1c64h8w8_k64r1s1_pad200"), testing::HasSubstr("padding"));
}

TEST(HopperFamily, SharesOneKernelBetweenBatchesAndLaunchModes) {
  Compiler compiler(90, {});
  const auto family = make_hopper_family(imagined_gpu(90), compiler);
  const std::string config = "tile_m=128 tile_n=64 warpgroups=2 stages=4";
  EXPECT_EQ(family->source(parse_problem("n3c64h56w56_k64r3s3").problem, config),
            family->source(parse_problem("n100c64h56w56_k64r3s3").problem, config + " overlap=0"));
}

TEST(HopperFamily, EstimatesAnotherBatchByWholeWavesOfTiles) {
  Compiler compiler(90, {});
  const auto hopper = take_named(make_own_providers(imagined_gpu(90), compiler), "hopper");
  // 131 tiles, one a multiprocessor.
  const Problem problem = parse_problem("n32c128h28w28_k128r3s3_pad1").problem;
  const std::string config = "tile_m=192 tile_n=128 warpgroups=3 stages=5";
  EXPECT_EQ(hopper->scaling(problem, with_batch(problem, 32), config), 1);
  EXPECT_GT(hopper->scaling(problem, with_batch(problem, 20), config), 0.8);
  EXPECT_GT(hopper->scaling(problem, with_batch(problem, 33), config), 1.5);
  EXPECT_EQ(hopper->scaling(problem, with_batch(problem, 20), "tile_m=7"), std::nullopt);
  EXPECT_EQ(hopper->scaling(problem, with_batch(problem, 20), "relaid " + config), std::nullopt);
}

TEST(Families, LetNoTextOfAConfigurationReachTheCompiler) {
  Compiler compiler(90, {});
  for (const auto& family : make_families(imagined_gpu(90), compiler)) {
    const std::map<std::string, const char*> special{
        {"depthwise", "n1c8h8w8_k8r3s3_g8"}, {"stem", "n1c3h8w8_k8r3s3"},          {"plane", "n1c1h8w8_k1r7s7"},
        {"narrow", "n1c3h8w8_k8r3s3_wgrad"}, {"strip", "n1c8h8w8_k8r3s3_g8_nchw"}, {"expand", "n1c8h8w8_k8r1s1_nchw"}};
    const std::string name = family->info().name;
    const Problem problem = parse_problem(special.contains(name) ? special.at(name) : "n1c16h8w8_k4r3s3").problem;
    const std::string good = family->rank(problem, 1).at(0);
    for (const std::string& bad : {good + "; asm()", good + " extra=1", "x" + good, std::string()}) {
      EXPECT_THROW(family->source(problem, bad), Unsupported) << bad;
    }
  }
}

TEST(Families, AcceptAllThatTheyRank) {
  Compiler compiler(90, {});
  AwkwardProblems problems(3, 1e12);
  const auto families = make_families(imagined_gpu(90), compiler);
  for (int i = 0; i < 300; ++i) {
    const Problem problem = i % 2 == 0 ? problems.next() : problems.next(static_cast<Pass>(i % 3), i % 4 == 1);
    for (const auto& family : families) {
      std::vector<std::string> configs;
      if (error_of<Unsupported>([&] { configs = family->rank(problem, 8); }) != "(no error)") continue;
      EXPECT_FALSE(configs.empty()) << to_text(problem);
      EXPECT_EQ(std::set(configs.begin(), configs.end()).size(), configs.size());
      for (const auto& config : configs)
        EXPECT_NO_THROW(family->source(problem, config)) << to_text(problem) << " " << config;
    }
  }
}

/// What the tests on a GPU draw.
TEST(Families, HaveRandomCasesWithEveryStepSliceAndRunTimeSizes) {
  Compiler compiler(90, {}, {}, {.may_compile = false});
  for (const std::string name : {"tiled", "hopper", "depthwise"}) {
    std::string all;
    for (const auto& [provider, problem, config] :
         FamilyCases(name, imagined_gpu(90), compiler).draw(name == "tiled" ? 500 : 100, 2e9))
      all += to_text(problem) + " " + config + "\n";
    std::vector<std::string> words{"pre:",   "scale",      "stats",   "_xof",  "_yof",  "_residualof",
                                   "_const", "any_size=1", "flipped", "dgrad", "wgrad", "parts="};
    if (name == "tiled") {
      words.insert(words.end(),
                   {":affine", ":imageaffine", "up2hw", "+stats", "imagestats", "silu+residual", "residual+silu"});
      for (const ActivationRow& row : std::span(kActivations).subspan(1)) words.push_back(std::string("+") + row.name);
    }
    for (const std::string& word : words) EXPECT_NE(all.find(word), std::string::npos) << name << " lacks " << word;
  }
}

TEST(Families, KeepAWeightGradientsWorkspaceWithinItsOperands) {
  Compiler compiler(90, {});
  const auto families = make_families(imagined_gpu(90), compiler);
  AwkwardProblems problems(5, 1e12);
  int divided = 0;
  for (int i = 0; i < 200; ++i) {
    const Problem problem = problems.next(Pass::wgrad, i % 4 == 0);
    const std::int64_t room =
        std::max(problem.x_bytes() + problem.w_bytes() + problem.y_bytes(), std::int64_t{32} << 20);
    for (const auto& family : families) {
      std::vector<std::string> configs;
      error_of<Unsupported>([&] { configs = family->rank(problem, 20); });
      const std::int64_t copied =
          family->info().name == "hopper" ? RearrangeStep::target_bytes(problem.dtype, tma_inputs(problem, false)) : 0;
      for (const std::string& config : configs) {
        EXPECT_LE(copied, room) << to_text(problem);
        const std::size_t at = config.find("parts=");
        if (at == std::string::npos) continue;
        ++divided;
        EXPECT_LE(std::stol(config.substr(at + 6)) * problem.w_elements() * std::max(element_bytes(problem.dtype), 4),
                  room - copied)
            << to_text(problem) << " " << config;
      }
    }
  }
  EXPECT_GT(divided, 100);
}

TEST(HopperFamily, DividesOrLeavesASumThatIsTooLongForItsAccumulator) {
  Compiler compiler(90, {});
  const auto hopper = take_named(make_families(imagined_gpu(90), compiler), "hopper");
  for (const char* pass : {"fwd", "dgrad"}) {
    const auto configs = [&](int taps) {
      const std::string text = "n1c2048h1w4096_k2048r1s" + std::to_string(taps) + "_bf16_nhwc_" + pass;
      std::vector<std::string> ranked;
      error_of<Unsupported>([&] { ranked = hopper->rank(parse_problem(text).problem, 50); });
      return ranked;
    };
    const auto is_divided = testing::AnyOf(testing::HasSubstr("split="), testing::HasSubstr("parts="));
    EXPECT_THAT(configs(63), testing::Contains(testing::Not(is_divided))) << pass;
    EXPECT_THAT(configs(65), testing::Each(is_divided)) << pass;
  }
}

TEST(DepthwiseFamily, LetsABandThatSpansTheImageSpanATallerOne) {
  struct NoMemory : TrialMemory {
    Operands lend(std::int64_t /*workspace_bytes*/) override { return {}; }
  } memory;
  Compiler compiler(90, {});
  const auto depthwise = take_named(make_families(imagined_gpu(90), compiler), "depthwise");
  const Problem problem = parse_problem("n32c384h14w14_k384r7s7_pad3_g384").problem;
  const auto band = [](int rows) {
    return "vector=1 tile_p=" + std::to_string(rows) + " tile_q=4 lanes=32 tiles=4 sliding=4";
  };
  const auto for_any_size = [&](int rows) {
    const Feedback feedback{.measured = {{.config = band(rows), .status = Status::ok, .timing = Timing{.time_us = 9}}}};
    return depthwise->refine(problem, Effort::normal, feedback, memory).back().config;
  };
  EXPECT_EQ(for_any_size(7), band(7) + " any_size=1");
  EXPECT_EQ(for_any_size(14), band(128) + " any_size=1");

  const Problem taller = parse_problem("n32c384h16w16_k384r7s7_pad3_g384").problem;
  EXPECT_LT(depthwise->scaling(problem, taller, for_any_size(14)).value(),
            depthwise->scaling(problem, taller, band(14) + " any_size=1").value() / 1.2);
}

TEST(TiledFamily, TakesEveryProblemOnEveryTarget) {
  Compiler compiler(80, {});
  AwkwardProblems problems(4, 1e15);
  for (const int capability : {80, 86, 90, 120}) {
    const auto tiled = take_named(make_own_providers(imagined_gpu(capability), compiler), "tiled");
    for (int i = 0; i < 300; ++i) {
      const Problem problem = problems.next_of_any_kind();
      EXPECT_NO_THROW(tiled->propose(problem, Effort::quick)) << to_text(problem);
    }
  }
}

}  // namespace
}  // namespace convtune
