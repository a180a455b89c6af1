#include <gmock/gmock.h>

#include <iostream>

#include "core/problem_text.hpp"
#include "providers/cudnn/graph.hpp"
#include "providers/cudnn/knob_climb.hpp"
#include "providers/cudnn/legacy.hpp"
#include "providers/cudnn/legacy_calls.hpp"
#include "providers/cudnn/operation.hpp"
#include "support/awkward_problems.hpp"
#include "support/gpu.hpp"
#include "support/random_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

TEST(EngineConfig, RoundTripsThroughText) {
  for (const char* text : {"engine=0", "engine=34 knobs=2:3,14:-1,43:1", "matmul engine=2 knobs=24:70"}) {
    EXPECT_EQ(to_text(parse_engine_config(text)), text);
  }
  const EngineConfig config = parse_engine_config("matmul engine=2 knobs=24:70");
  EXPECT_EQ(config, (EngineConfig{{GraphForm::matmul, 2}, {{24, 70}}}));
}

TEST(EngineConfig, RefusesOtherText) {
  for (const char* text : {"", "engine=", "engine=-1", "engine=1 knobs=", "engine=1 knobs=2", "engine=1 knobs=2:x",
                           "engine=1 dials=2:3", "engine=1 knobs=2:3,2:4"}) {
    EXPECT_THROW(parse_engine_config(text), Unsupported) << text;
  }
}

TEST(EngineTraits, PutsNotesInWordsAndKeepsUnknownOnes) {
  const EngineTraits traits{{CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, 40},
                            {CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION}};
  const PlanInfo info = traits.describe(DataType::fp32);
  EXPECT_EQ(info.notes, "6x6 Winograd tiles; not deterministic; numerical note 40; compiled at run time");
  EXPECT_EQ(info.numerics, Numerics::winograd);
  EXPECT_FALSE(info.deterministic);
}

TEST(EngineTraits, KeepsTensorCoresOutOfStrictFp32Only) {
  const EngineTraits traits{{CUDNN_NUMERICAL_NOTE_TENSOR_CORE}};
  EXPECT_TRUE(traits.find_objection(DataType::fp32));
  EXPECT_FALSE(traits.find_objection(DataType::tf32));
  EXPECT_FALSE(traits.find_objection(DataType::fp16));
}

TEST(KnobClimb, ChangesOneKnobAtATimeNearestFirst) {
  std::vector<std::string> texts;
  for (const auto& config :
       knob_neighbours(parse_engine_config("engine=1 knobs=2:4,5:0"), {{2, 0, 6, 2}, {5, 0, 1, 1}}))
    texts.push_back(to_text(config));
  EXPECT_THAT(texts, testing::ElementsAre("engine=1 knobs=2:6,5:0", "engine=1 knobs=2:2,5:0", "engine=1 knobs=2:4,5:1",
                                          "engine=1 knobs=2:0,5:0"));
}

TEST(KnobClimb, TakesASmallSpaceWholeAndSamplesALargeOne) {
  const auto whole = sample_knobs({}, {{2, 0, 2, 1}, {5, 0, 1, 1}}, 12);
  EXPECT_EQ(std::set(whole.begin(), whole.end()).size(), 6);
  const auto sampled = sample_knobs({}, {{2, 10, 100'000, 10}}, 12);
  ASSERT_EQ(sampled.size(), 12);
  EXPECT_TRUE(sampled[0].knobs.empty());
  for (const auto& config : std::span(sampled).subspan(1)) EXPECT_EQ(config.knobs.at(2) % 10, 0);
}

TEST(KnobClimb, StartsFromEachFastEnginesBestSoundConfiguration) {
  const auto timed = [](const char* config, double time_us, Status status) {
    return Measurement{.config = config, .status = status, .timing = Timing{time_us}};
  };
  const auto starts = climb_starts({timed("engine=1 knobs=2:0", 12, Status::ok),
                                    timed("engine=1 knobs=2:1", 10, Status::ok), timed("engine=2", 15, Status::pruned),
                                    timed("engine=3", 50, Status::pruned), timed("engine=4", 1, Status::wrong)});
  ASSERT_EQ(starts.size(), 2);
  EXPECT_EQ(to_text(starts[0].config), "engine=1 knobs=2:1");
  EXPECT_EQ(to_text(starts[1].config), "engine=2");
}

TEST(KnobClimb, NeverSplitsADepthIntoMoreSlicesThanItHasSteps) {
  EXPECT_FALSE(has_sensible_split(parse_engine_config("matmul engine=1 knobs=17:8,24:17"), 256));
  EXPECT_TRUE(has_sensible_split(parse_engine_config("matmul engine=1 knobs=17:4,24:17"), 256));
  EXPECT_TRUE(has_sensible_split(parse_engine_config("engine=23 knobs=12:-1,17:1"), 3));
  for (const auto& config : sample_knobs({}, {{17, 1, 128, 1}, {24, 0, 40, 1}}, 12))
    EXPECT_FALSE(config.knobs.contains(17));
}

TEST(KnobClimb, SplitsTheLongSumsOfAWeightGradientWidely) {
  const EngineConfig wide = parse_engine_config("engine=1 knobs=17:96");
  EXPECT_FALSE(has_sensible_split(wide, 9000));
  EXPECT_TRUE(has_sensible_split(wide, 100'000));
  EXPECT_FALSE(has_sensible_split(parse_engine_config("engine=1 knobs=17:97"), 100'000));
  EXPECT_EQ(sample_knobs({}, {{17, 1, 128, 1}, {24, 0, 40, 1}}, 12, 100'000).at(1).knobs.at(17), 32);
}

TEST(KnobClimb, HasABudget) {
  EXPECT_EQ(climb_budget(Effort::quick, 0, 10), 0);
  EXPECT_EQ(climb_budget(Effort::normal, 3, 10), 0);
  EXPECT_GT(climb_budget(Effort::normal, 0, 10), climb_budget(Effort::normal, 0, 1000));
  EXPECT_GT(climb_budget(Effort::exhaustive, 0, 10), climb_budget(Effort::normal, 0, 10));
}

TEST(CudnnOperation, BuildsEveryTypeLayoutAndFormWithNoHandle) {
  Problem problem = parse_problem("n2c32h8w8_k64r1s1").problem;
  for (const auto dtype : {DataType::fp16, DataType::bf16, DataType::fp32, DataType::fp64}) {
    for (const auto layout : {Layout::nhwc, Layout::nchw}) {
      problem.dtype = dtype;
      problem.layout = layout;
      EXPECT_GT(Operation(problem, GraphForm::convolution, nullptr).engine_count(), 10);
      EXPECT_GT(Operation(problem, GraphForm::matmul, nullptr).engine_count(), 0);
    }
  }
  EXPECT_THROW(Operation(parse_problem("n2c32h8w8_k64r3s3").problem, GraphForm::matmul, nullptr), Unsupported);
}

TEST(CudnnOperation, BuildsEveryPassRankAndEpilogueWithNoHandle) {
  AwkwardProblems problems(7, 1e12);
  for (int i = 0; i < 200; ++i) {
    Problem problem = problems.next_of_any_kind();
    if (problem.prologue.upsampled != std::array<bool, 3>{} || problem.epilogue.statistics != Per::none) {
      EXPECT_THROW(Operation(problem, GraphForm::convolution, nullptr), Unsupported);
      problem.prologue.upsampled = {};
      problem.epilogue.statistics = Per::none;
    }
    SCOPED_TRACE(to_text(problem));
    EXPECT_EQ(error_of<Unsupported>(
                  [&] { EXPECT_GT(Operation(problem, GraphForm::convolution, nullptr).engine_count(), 0); }),
              "(no error)");
  }
}

/// cuDNN checks that the factors' sizes fit together, and all three differ.
TEST(CudnnOperation, BuildsEveryPassAndEpilogueAsAMatmul) {
  for (const char* kind : {"dgrad", "nchw_dgrad", "wgrad", "bias+residual+relu", "nchw_bias+gelu",
                           "pre:affine+relu_scale+hardswish+residual_xof40_yof128"}) {
    const Problem problem = parse_problem(std::string("n2c32d3h8w8_k64t1r1s1_") + kind).problem;
    EXPECT_GT(Operation(problem, GraphForm::matmul, nullptr).engine_count(), 0) << kind;
  }
  EXPECT_FALSE(is_matmul(parse_problem("n2c32h8w8_k64r1s1_nchw_wgrad").problem));
}

TEST(CudnnLegacy, DescribesEveryPassAndRankWithNoHandle) {
  for (const char* kind : {"dgrad", "nchw_wgrad", "bias+residual+relu", "bias"}) {
    for (const std::string shape : {"n2c32d5h8w9_k64t2r3s3_pad1_g2_", "n2c32h8w9_k64r3s3_"})
      EXPECT_NO_THROW(LegacyCalls(parse_problem(shape + kind).problem, CUDNN_FMA_MATH)) << shape << kind;
  }
}

TEST(CudnnLegacy, RefusesWhatWouldChangeTheProblem) {
  const auto provider = make_cudnn_legacy_provider();
  const auto reason = [&](const char* problem, const char* config) {
    return error_of<Unsupported>([&] { provider->plan(parse_problem(problem).problem, config); });
  };
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3_fp32", "algo=gemm math=default"), testing::HasSubstr("strict"));
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3_tf32", "algo=gemm math=tensor_op_allow_conversion"), testing::HasSubstr("fp16"));
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3_pad0_padend1", "algo=gemm math=fma"), testing::HasSubstr("symmetric"));
  EXPECT_THAT(reason("n64c128h513w513_k8r3s3", "algo=gemm math=fma"), testing::HasSubstr("2^31"));
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3", "algo=best"), testing::HasSubstr("bad configuration"));
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3_dgrad", "algo=gemm math=fma"), testing::HasSubstr("algo=algo_1"));
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3_bias+silu", "algo=gemm math=fma"), testing::HasSubstr("no activation but ReLU"));
  EXPECT_THAT(reason("n1c8h8w8_k8r3s3_bias", "algo=gemm math=fma"), testing::HasSubstr("only implicit_precomp_gemm"));
}

/// cuDNN and our reference were written apart, so their agreement vouches for both descriptions of the problem.
TEST(GpuCudnn, FirstChoicesMatchTheReferenceInEveryTypeAndLayout) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  const std::array providers{make_cudnn_legacy_provider(), make_cudnn_graph_provider(0)};
  for (const char* dtype : {"fp16", "bf16", "tf32", "fp32", "fp64"}) {
    for (const char* layout : enum_names(Layout{})) {
      const Problem problem =
          parse_problem(std::string("n3c32h13w11_k48r3s2_pad2x1_stride2x1_dil1x2_g2_") + dtype + "_" + layout).problem;
      for (const auto& provider : providers) {
        const Proposal first = provider->propose(problem, Effort::quick).at(0);
        SCOPED_TRACE(to_text(problem) + " " + first.config);
        EXPECT_EQ(first.roles.size(), 1);
        EXPECT_EQ(error_of<Unsupported>(
                      [&] { EXPECT_EQ(rig.verify(problem, *provider->plan(problem, first.config)).fault, ""); }),
                  "(no error)");
      }
    }
  }
}

TEST(GpuCudnn, SparesAQuickSearchFftTilingOfCountlessTiles) {
  SKIP_WITHOUT_GPU();
  const auto legacy = make_cudnn_legacy_provider();
  const auto fft_tilings = [&](const char* text, Effort effort) {
    return std::ranges::count_if(legacy->propose(parse_problem(text).problem, effort), [](const Proposal& proposal) {
      return proposal.roles.empty() && proposal.config.starts_with("algo=fft_tiling");
    });
  };
  const char* countless = "n1c1h530w1430_k1r30s30_tf32_nchw";
  EXPECT_EQ(fft_tilings(countless, Effort::quick), 0);
  EXPECT_EQ(fft_tilings(countless, Effort::normal), 1);
  EXPECT_EQ(fft_tilings(countless, Effort::exhaustive), 4);
  EXPECT_EQ(fft_tilings("n1c1h530w1430_k1r3s3_tf32_nchw", Effort::quick), 1);
}

TEST(GpuCudnn, OffersNoGuessThatFusesOnItsSlowestEngine) {
  SKIP_WITHOUT_GPU();
  const auto graph = make_cudnn_graph_provider(0);
  for (const char* text : {"n32c64h14w14_k384r1s1_bias+relu6", "n32c96h56w56_k96r7s7_pad3_g96_bias"}) {
    const auto proposals = graph->propose(parse_problem(text).problem, Effort::quick);
    const auto slowest = std::ranges::find(proposals, "engine=0", &Proposal::config);
    ASSERT_NE(slowest, proposals.end()) << text;
    EXPECT_FALSE(slowest->is_fit_to_guess) << text;
  }
}

/// cuDNN has plans that are wrong, so any one of its first choices will do.
TEST(GpuCudnn, SomeChoiceMatchesTheReferenceInEveryPassRankAndEpilogue) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  const Providers providers = make_providers(rig.device, rig.compiler);
  const auto is_served = [&](Provider& provider, const Problem& problem, bool is_fused) {
    return std::ranges::any_of(provider.propose(problem, Effort::quick), [&](const Proposal& proposal) {
      std::string fault = "not run";
      if (is_fused && proposal.config.starts_with("unfused")) return false;
      error_of<Unsupported>([&] { fault = rig.verify(problem, *provider.plan(problem, proposal.config)).fault; });
      return fault.empty();
    });
  };
  for (const std::string shape : {"n3c32h13w11_k48r3s2_pad2x1_stride2x1_", "n2c16d6h7w8_k32t3r3s3_pad1_"}) {
    for (const char* kind :
         {"dgrad", "wgrad", "fp32_nchw_dgrad", "tf32_nchw_wgrad", "bias+residual+relu", "tf32_nchw_bias+relu"}) {
      const Problem problem = parse_problem(shape + kind).problem;
      for (const auto& provider : std::span(providers).first(2))
        EXPECT_TRUE(is_served(*provider, problem, !problem.is_3d()))
            << provider->info().name << " " << to_text(problem);
    }
  }
  AwkwardProblems problems(8, 2e9);
  for (std::size_t i = 0; i < random_case_count(500) / 5; ++i) {
    const Problem problem = problems.next_of_any_kind();
    std::cerr << to_text(problem) << '\n';  // an engine that hangs leaves no other trace
    EXPECT_NO_THROW(EXPECT_TRUE(is_served(*providers.at(1), problem, false)) << to_text(problem)) << to_text(problem);
  }
}

/// Were the graph not the problem's, every fused engine would be found wrong, and cuDNN would look slower than it is.
TEST(GpuCudnn, FusesEachStepThatItHasAGraphFor) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  const auto graph = make_cudnn_graph_provider(0);
  std::vector<std::string> kinds{
      "scale+bias+relu",   "bias+silu+residual",           "dgrad_bias+relu",
      "pre:affine+relu",   "pre:imageaffine+sigmoid_bias", "bias+residual+relu_xof96_yof128_residualof80",
      "wgrad_xof96_yof128"};
  for (const ActivationRow& row : std::span(kActivations).subspan(1)) kinds.push_back(std::string("bias+") + row.name);
  std::vector<KernelCase> cases;
  std::string declined;
  for (const std::string& kind : kinds) {
    const Problem problem = parse_problem("n2c64h13w11_k64r3s3_pad1_" + kind).problem;
    const auto refusal = error_of<Unsupported>([&] {
      const auto proposals = graph->propose(problem, Effort::quick);
      const auto first =
          std::ranges::find_if(proposals, [](const Proposal& proposal) { return !proposal.roles.empty(); });
      if (first == proposals.end()) throw Unsupported("no suggestion");
      cases.push_back({graph.get(), problem, first->config});
      graph->prepare(problem, {&first->config, 1});
    });
    if (refusal != "(no error)") declined += kind + " ";
  }
  std::size_t fused = 0;
  for (const auto& [provider, problem, config] : cases) {
    std::string fault;
    const bool has_run = error_of<Unsupported>([&] {
                           fault = rig.verify(problem, *provider->plan(problem, config)).fault;
                         }) == "(no error)";
    EXPECT_EQ(fault, "") << to_text(problem) << " " << config;
    fused += has_run ? 1 : 0;
    if (!has_run) declined += to_text(problem) + " ";
  }
  RecordProperty("problems", static_cast<int>(fused));
  RecordProperty("declined", declined);
  EXPECT_GE(fused, kActivations.size()) << "it declined " << declined;
}

TEST(GpuCudnn, MatchesTheReferenceThroughTheOtherLayout) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  const auto relaid = take_named(make_providers(rig.device, rig.compiler), std::string(kRelaidCudnn));
  for (const char* kind : {"fwd", "dgrad", "wgrad", "bias+relu+stats_yof80_const"}) {
    const Problem problem = parse_problem(std::string("n3c32h13w11_k48r3s2_pad1_nchw_") + kind).problem;
    EXPECT_EQ(rig.verify(problem, *relaid->plan(problem, relaid->propose(problem, Effort::quick).at(0).config)).fault,
              "")
        << kind;
  }
}

}  // namespace
}  // namespace convtune
