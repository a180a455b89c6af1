#include "report/analysis/advice.hpp"

#include <gmock/gmock.h>

#include "shaped.hpp"

namespace convtune::samples {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> advice_titles(const std::vector<LayerResult>& results) {
  std::vector<std::string> titles;
  for (const Advice& advice : advise(refs(results))) titles.push_back(advice.title);
  return titles;
}

TEST(Advice, ComparesLayoutsOnlyOnLayersMeasuredInBoth) {
  std::vector results{shaped("n1c8h8w8_k8r1s1_nchw", 30), shaped("n1c8h8w8_k8r1s1_nhwc", 10),
                      shaped("n1c8h8w8_k8r3s3_nchw", 10), shaped("n1c8h8w8_k8r3s3_nhwc", 20),
                      shaped("n1c8h8w8_k8r5s5_nchw", 9999)};
  results[0].layer.count = 3;
  const std::vector<Advice> advice = advise(refs(results));
  ASSERT_EQ(advice.size(), 1);
  EXPECT_EQ(advice[0].title, "fp16 nhwc is 2.00× as fast as fp16 nchw");
  EXPECT_THAT(advice[0].text, testing::HasSubstr("2 layers measured in both, and is slower on 1"));
  EXPECT_THAT(advice[0].layers, ElementsAre(0, 2));
}

TEST(Advice, NamesTheFastestTypeAndNoGainWithinTheNoise) {
  EXPECT_THAT(advice_titles({shaped("n1c8h8w8_k8r1s1_fp32", 40), shaped("n1c8h8w8_k8r1s1_bf16", 10.1),
                             shaped("n1c8h8w8_k8r1s1_fp16", 10), shaped("n1c8h8w8_k8r1s1_nchw", 10.2)}),
              ElementsAre("fp16 nhwc is 4.00× as fast as fp32 nhwc", "No clear gain from fp16 nhwc over fp16 nchw"));
}

TEST(Advice, SumsUpMovesToTheSameType) {
  const std::vector results{shaped("n1c8h8w8_k8r1s1_fp32", 40), shaped("n1c8h8w8_k8r1s1_tf32", 20),
                            shaped("n1c8h8w8_k8r1s1_fp16", 10)};
  ASSERT_THAT(advice_titles(results), ElementsAre("The type fp16 is faster in these cases"));
  EXPECT_THAT(advise(refs(results))[0].details,
              ElementsAre(testing::HasSubstr("2.00× as fast as tf32"), testing::HasSubstr("4.00× as fast as fp32")));
}

TEST(Advice, SaysWhatEachEightBitTypeGainsWhateverItsScales) {
  const std::vector results{shaped("n1c8h8w8_k8r1s1_bf16_bias", 40),
                            shaped("n1c8h8w8_k8r1s1_fp8_out:bf16_tensorscale+scale+bias", 25),
                            shaped("n1c8h8w8_k8r1s1_fp8_relu", 1), shaped("n1c8h8w8_k8r3s3_bf16_scale", 30),
                            shaped("n1c8h8w8_k8r3s3_int8_scale+outscale", 31)};
  EXPECT_THAT(advice_titles(results), ElementsAre("fp8 nhwc out:bf16 is 1.60× as fast as bf16 nhwc",
                                                  "No clear gain from int8 nhwc over bf16 nhwc"));
  const Advice gain = advise(refs(results)).front();
  EXPECT_THAT(gain.layers, ElementsAre(0));
  EXPECT_THAT(gain.text, testing::EndsWith("accuracy was not measured. Quantising the tensors is not counted."));
}

TEST(Advice, EightBitsHideNoGainFromSixteen) {
  EXPECT_THAT(advice_titles({shaped("n1c8h8w8_k8r1s1_fp32", 40), shaped("n1c8h8w8_k8r1s1_fp16", 10),
                             shaped("n1c8h8w8_k8r1s1_int8", 5)}),
              ElementsAre("fp16 nhwc is 4.00× as fast as fp32 nhwc", "The type int8 is faster in these cases"));
}

TEST(Advice, FindsCliffsButNotGrowthThatTheWorkExplains) {
  const auto channels = [](int c, double time_us) {
    return shaped("n1c" + std::to_string(c) + "h8w8_k8r3s3", time_us);
  };
  EXPECT_THAT(advice_titles({channels(127, 30), channels(128, 10), channels(129, 20)}),
              ElementsAre("A cliff: c=128 is 3.00× as fast as c=127", "A cliff: c=129 takes 2.00× as long as c=128"));
  EXPECT_THAT(advice_titles({channels(32, 10), channels(64, 20), channels(256, 5)}), IsEmpty());
  std::vector noisy{channels(127, 30), channels(128, 10)};
  noisy[0].candidates[0].timing->low_us = 9;
  EXPECT_THAT(advice_titles(noisy), IsEmpty());
}

TEST(Advice, CallsALayerAtTheLimitOnlyWhereTheLimitBinds) {
  const auto taking = [](double time_us) { return layer_of("a", 1, {timed("tiled", "a", time_us, {Role::winner})}); };
  EXPECT_THAT(advice_titles({taking(6)}), ElementsAre("1 layer is already at the limit"));
  std::vector results{taking(7), taking(6), taking(6)};
  results[1].candidates[0].plan->numerics = Numerics::winograd;
  results[2].ceilings = {};
  EXPECT_THAT(advice_titles(results), IsEmpty());
  results = {taking(6)};
  results[0].l2 = L2Mode::warm;
  EXPECT_THAT(advice_titles(results), IsEmpty());
}

TEST(Advice, PutsWarningsFirst) {
  std::vector results{
      layer_of("a", 1,
               {timed("cudnn-legacy", "a", 1, {Role::find}), timed("cudnn-legacy", "b", 50, {Role::get_v7}),
                timed("cudnn-graph", "c", 15, {Role::heuristic}),
                timed("cudnn-graph", "d", 10, {Role::cudnn_best, Role::winner})}),
      layer_of("b", 1, {})};
  results[0].candidates[0].status = Status::wrong;
  results[0].candidates[3].host_us = 30;
  EXPECT_THAT(advice_titles(results),
              ElementsAre("No valid candidate for 1 layer", "cuDNN chooses a plan that failed verification on 1 layer",
                          "Get_v7 picks a slow plan on 1 layer", "Launching takes longer than running on 1 layer"));
}

}  // namespace
}  // namespace convtune::samples
