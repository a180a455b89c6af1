#include "report/analysis/verdict.hpp"

#include <gmock/gmock.h>

#include "report/analysis/algorithm.hpp"
#include "report/analysis/reproduce.hpp"
#include "report/labels.hpp"
#include "report/page/verdict_html.hpp"
#include "report/terminal/summary.hpp"
#include "shaped.hpp"

namespace convtune::samples {
namespace {

using testing::Contains;
using testing::HasSubstr;

LayerResult contested(const std::string& name, int count, double heuristic_us, double best_us, double ours_us) {
  return layer_of(
      name, count,
      {timed("cudnn-graph", "engine=1", heuristic_us, {Role::heuristic}),
       timed("cudnn-graph", "engine=2", best_us, {Role::cudnn_best}), timed("tiled", "a", ours_us, {Role::winner})});
}

TEST(ModelVerdict, WeighsByCount) {
  const std::vector results{contested("a", 9, 20, 15, 10), contested("b", 1, 20, 20, 10)};
  const ModelTotals totals = total_up(refs(results));
  EXPECT_EQ(totals.by_role.at(Role::cudnn_best).time_us, 155);
  EXPECT_EQ(totals.limit.time_us, 50);
  EXPECT_FALSE(totals.by_role.contains(Role::find));
  const ModelVerdict verdict = judge_model(refs(results));
  EXPECT_EQ(verdict.headline, "Tuning cuts convolution time by 50%, from 200\u00A0µs to 100\u00A0µs.");
  EXPECT_THAT(verdict.findings, testing::ElementsAre(HasSubstr("1.55× as long"), HasSubstr("a, takes 90%")));
}

TEST(ModelVerdict, DoesNotCountIm2colAsAKernelOfOurs) {
  std::vector results{contested("a", 1, 20, 15, 10), contested("b", 1, 20, 20, 10)};
  results[1].candidates[2].provider = "im2col";
  EXPECT_THAT(judge_model(refs(results)).findings, Contains(HasSubstr("own kernels win 1 of 2")));
}

TEST(ModelVerdict, KeepsRelaidCudnnApartFromCudnnAndFromOurKernels) {
  std::vector results{contested("a", 1, 40, 30, 10), contested("b", 1, 40, 30, 10)};
  EXPECT_THAT(format_summary(results) + verdict_html(refs(results)), testing::Not(HasSubstr("relaid")));
  results[1].candidates[2].provider = kRelaidCudnn;
  results[0].candidates.push_back(timed("cudnn-relaid", "relaid engine=3", 1));
  results[0].candidates.back().status = Status::wrong;
  EXPECT_THAT(
      judge_model(refs(results)).findings,
      testing::IsSupersetOf({HasSubstr("own kernels win 1 of 2"), HasSubstr("On 1 layer the winner is cuDNN")}));
  EXPECT_THAT(squeeze(format_summary(results)), HasSubstr("cuDNN, relaid 10.0 us 1.00x 1 of 2\n cuDNN's best 60.0 us"));
  EXPECT_THAT(verdict_html(refs(results)), HasSubstr("cuDNN, relaid"));
}

TEST(ModelVerdict, SaysThatItAddsUpSizesAndSteps) {
  const auto adds_up = [](const char* other, const char* name) {
    const std::vector results{shaped("n1c8h8w8_k8r1s1", 1, name), shaped(other, 1, name)};
    return testing::Value(judge_model(refs(results)).caveats, Contains(HasSubstr("add them all up")));
  };
  EXPECT_TRUE(adds_up("n1c8h9w9_k8r1s1", "a"));
  EXPECT_TRUE(adds_up("n1c8h8w8_k8r1s1_const", "a"));
  EXPECT_FALSE(adds_up("n2c8h8w8_k8r1s1", "a"));
  EXPECT_FALSE(adds_up("n1c8h9w9_k8r1s1", ""));
}

TEST(LayerLabels, AddWhatTellsNamesakesApart) {
  const std::vector results{shaped("n1c8h8w8_k8r1s1", 1, "a"),       shaped("n1c8h8w8_k8r1s1_yof9", 1, "a"),
                            shaped("n1c8h8w8_k8r1s1_yof9", 1, "b"),  shaped("n1c8h9w9_k8r1s1_yof9", 1, "b"),
                            shaped("n1c8h8w8_k8r1s1_const", 1, "c"), shaped("n1c8h8w8_k8r1s1", 1)};
  const LayerLabels labels(refs(results));
  std::string text;
  for (const LayerResult& result : results) text += labels.of(result.layer) + ';';
  EXPECT_EQ(text, "a;a yof9;b n1c8h8w8;b n1c8h9w9;c;n1c8h8w8_k8r1s1_fp16_nhwc;");
}

TEST(ModelVerdict, SaysWhenCudnnIsEnough) {
  const auto judge = [](double heuristic_us, double best_us) {
    return judge_model(refs({contested("a", 1, heuristic_us, best_us, 100)}));
  };
  EXPECT_EQ(judge(104, 104).headline, "cuDNN's heuristic is already good enough.");
  EXPECT_THAT(judge(106, 104).headline, HasSubstr("Tuning cuts"));
  EXPECT_THAT(judge(106, 104).findings, Contains(HasSubstr("among cuDNN's own plans is enough")));
  std::vector results{contested("a", 1, 200, 104, 100)};
  results[0].candidates[1].roles.insert(Role::find);
  EXPECT_THAT(judge_model(refs(results)).findings, Contains(HasSubstr("Find is enough")));
}

TEST(ModelVerdict, NeverCountsAWrongChoiceOrAnUnsolvedLayer) {
  std::vector results{contested("a", 1, 10, 10, 10), contested("b", 1, 1, 50, 50), layer_of("c", 1, {})};
  results[1].candidates[0].status = Status::wrong;
  const ModelVerdict verdict = judge_model(refs(results));
  EXPECT_THAT(verdict.headline, HasSubstr("good enough on the 1 of 3 layers"));
  EXPECT_THAT(verdict.findings, Contains(HasSubstr("a wrong result on 1")));
  EXPECT_THAT(verdict.caveats, Contains(HasSubstr("leave out 1 layer")));
  results[1].candidates[0].status = Status::over_limit;
  EXPECT_THAT(judge_model(refs(results)).findings, Contains(HasSubstr("over a limit on 1")));
  EXPECT_EQ(judge_model(refs({results[2]})).headline, "No layer has a valid candidate.");
}

TEST(ModelVerdict, ClaimsNoGainWithoutCudnn) {
  const ModelVerdict verdict = judge_model(refs({shaped("n1c8h8w8_k8r1s1", 7)}));
  EXPECT_EQ(verdict.headline, "The convolutions take 7.00\u00A0µs.");
  EXPECT_THAT(verdict.findings, Contains(HasSubstr("no valid time from cuDNN")));
  EXPECT_THAT(judge_model(refs({shaped("n1c8h8w8_k8r1s1", 7), layer_of("c", 1, {})})).headline,
              HasSubstr("on 1 of 2 layers"));
}

TEST(ModelVerdict, SaysWhatTheLimitsCost) {
  std::vector results{contested("a", 3, 30, 4, 10), contested("b", 1, 30, 12, 10)};
  for (LayerResult& result : results) result.candidates[1].status = Status::over_limit;
  EXPECT_THAT(judge_model(refs(results)).findings,
              Contains(HasSubstr("on 1 layer. They cost 18.0\u00A0µs: without them our choice would take 22.0")));
  results[0].candidates[1].stage = Stage::screen;
  EXPECT_THAT(judge_model(refs(results)).findings, testing::Not(Contains(HasSubstr("limits"))));
}

TEST(ModelVerdict, OwnsUpToDependentLaunchAndFollowsTheObjective) {
  std::vector results{contested("a", 1, 12, 12, 10)};
  results[0].candidates[2].plan->dependent_launch = true;
  EXPECT_THAT(judge_model(refs(results)).caveats, Contains(HasSubstr("takes 20% longer")));
  results[0].candidates[0].host_us = 40;
  results[0].objective = Objective::eager;
  EXPECT_THAT(judge_model(refs(results)).headline, HasSubstr("by 75%"));
}

TEST(ModelVariants, AreOnlyAlternativesOfOneLayer) {
  const auto titles = [](const std::vector<LayerResult>& results) {
    std::string text;
    for (const ModelVariant& variant : split_by_variant(refs(results))) text += variant.title + ';';
    return text;
  };
  const LayerResult base = shaped("n1c8h8w8_k8r1s1", 1, "a");
  EXPECT_EQ(titles({base, shaped("n1c8h8w8_k8r1s1_nchw", 1, "a")}), "fp16 nchw;fp16 nhwc;");
  EXPECT_EQ(titles({base, shaped("n8c8h8w8_k8r1s1", 1, "a")}), "batch 1;batch 8;");
  EXPECT_EQ(titles({base, shaped("n8c8h8w8_k8r1s1", 1, "b"), shaped("n1c9h8w8_k8r1s1_fp32", 1, "a")}), "");
}

TEST(DeviceSplit, KeepsDevicesApartAndRepeatsOut) {
  std::vector results(5, shaped("n1c8h8w8_k8r1s1", 1, "a"));
  results[1].l2 = L2Mode::warm;
  results[2].environment.multiprocessors = 60;
  results[3].layer.name = "b";
  results[4].layer.count = 7;
  EXPECT_EQ(drop_repeats(results), 1);
  const std::vector<DeviceResults> devices = split_by_device(results);
  ASSERT_EQ(devices.size(), 3);
  EXPECT_EQ(devices[0].layers.size(), 2);
  EXPECT_EQ(devices[0].layers[0]->layer.count, 7);
  EXPECT_EQ(devices[1].title, "NVIDIA H100, 132 SMs, warm L2");
  EXPECT_EQ(devices[2].title, "NVIDIA H100, 60 SMs");
}

TEST(AlgorithmOf, FollowsProviderConfigAndNumerics) {
  const auto of = [](const char* provider, const char* config) { return name_of(algorithm_of({provider, config})); };
  EXPECT_EQ(of("hopper", "tile_m=64"), "ours");
  EXPECT_EQ(of("im2col", "unroll+cublas"), "gemm");
  EXPECT_EQ(of("cudnn-graph", "matmul engine=1"), "gemm");
  EXPECT_EQ(of("cudnn-legacy", "algo=implicit_gemm math=fma"), "implicit_gemm");
  EXPECT_EQ(of("cudnn-legacy", "unfused algo=fft_tiling math=fma"), "fft");
  EXPECT_EQ(of("cpu-direct", "loops"), "direct");
  EXPECT_EQ(algorithm_of({.provider = "cudnn-graph", .plan = PlanInfo{.numerics = Numerics::winograd}}),
            Algorithm::winograd);
}

TEST(BenchCommand, QuotesAllThatAShellWouldRead) {
  LayerResult result = shaped("n1c8h8w8_k8r1s1_dgrad", 1);
  result.l2 = L2Mode::warm;
  EXPECT_EQ(bench_command(result), "convtune bench " + to_text(result.layer.problem) + " --warm");
  EXPECT_EQ(candidate_arguments({"=cmd()", "it's $x\n"}), R"( --providers '=cmd()' --config 'it'\''s $x?')");
  EXPECT_EQ(candidate_arguments({"tiled", ""}), " --providers tiled");
}

TEST(Variants, AnOutputTypeMakesOneAndScalesDoNot) {
  std::vector results{shaped("n1c8h8w8_k8r1s1_fp8_bias", 2, "a"),
                      shaped("n1c8h8w8_k8r1s1_fp8_tensorscale+bias", 2, "a")};
  EXPECT_THAT(split_by_variant(refs(results)), testing::IsEmpty());
  results.push_back(shaped("n1c8h8w8_k8r1s1_fp8_out:bf16_scale+bias", 3, "a"));
  std::vector<std::pair<std::string, std::size_t>> sizes;
  for (const auto& [title, layers] : split_by_variant(refs(results))) sizes.emplace_back(title, layers.size());
  EXPECT_THAT(sizes, testing::ElementsAre(testing::Pair("fp8 nhwc", 2), testing::Pair("fp8 nhwc out:bf16", 1)));
}

}  // namespace
}  // namespace convtune::samples
