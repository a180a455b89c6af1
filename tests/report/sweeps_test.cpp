#include "report/analysis/sweeps.hpp"

#include <gmock/gmock.h>

#include "report/plots/sweep_charts.hpp"
#include "shaped.hpp"

namespace convtune::samples {
namespace {

using testing::ElementsAre;

/// `pattern` with each value in the place of every `X`.
std::vector<LayerResult> swept_over(const std::string& pattern, const std::vector<int>& values) {
  std::vector<LayerResult> results;
  for (const int value : values) {
    std::string text;
    for (const char letter : pattern) text += letter == 'X' ? std::to_string(value) : std::string(1, letter);
    results.push_back(shaped(text, value));
  }
  return results;
}

std::vector<std::string> swept_axes(const std::vector<LayerResult>& results) {
  std::vector<std::string> axes;
  for (const SweepLine& line : find_sweep_lines(refs(results))) axes.emplace_back(line.axis->symbols);
  return axes;
}

TEST(SweepLines, FollowFieldsThatMoveTogether) {
  for (const auto& [pattern, axis] :
       {std::pair("nXc8h9w9_k8r3s3_wgrad", "n"), std::pair("n1cXh9w9_kXr3s3", "c=k"),
        std::pair("n1c8hXwX_k8r1s1", "h=w"), std::pair("n1cXh9w9_kXr3s3_gX", "c=k=groups"),
        std::pair("n1c8dXhXwX_k8t1r1s1", "d=h=w"), std::pair("n1c8h9w9_k8rXsX", "r=s"),
        std::pair("n1c8h9w9_k8r3s3_padX_dilX", "dilation_h=dilation_w")}) {
    EXPECT_THAT(swept_axes(swept_over(pattern, {2, 4, 8})), ElementsAre(axis)) << pattern;
  }
  EXPECT_THAT(
      swept_axes({shaped("n1c8h9w9_k8r1s1", 1), shaped("n1c8h9w9_k8r3s3_pad1", 1), shaped("n1c8h9w9_k8r5s5_pad2", 1)}),
      ElementsAre("r=s"));
}

TEST(SweepLines, RiseAndLeaveOutWhatDiffersOtherwise) {
  std::vector results = swept_over("nXc8h9w9_k8r3s3_stride2", {8, 1, 4, 2});
  results[3].candidates.clear();
  results.push_back(shaped("n16c8h9w9_k8r3s3_stride2_relu", 1));
  const std::vector<SweepLine> lines = find_sweep_lines(refs(results));
  ASSERT_EQ(lines.size(), 1);
  EXPECT_THAT(lines[0].layers, ElementsAre(1, 2, 0));
  EXPECT_EQ(shared_fields_text(refs(results), lines[0].layers),
            "c=8 k=8 h=9 w=9 r=3 s=3 stride_h=2 stride_w=2 fp16 nhwc");
}

TEST(SweepLines, KeepStepsApartAndNameThem) {
  std::vector results = swept_over("nXc8h9w9_k8r1s1_pre:silu_bias_yof9_const", {1, 2, 4});
  for (const std::string steps : {"bias_yof9_const", "pre:silu_bias_const", "pre:silu_bias_yof9"})
    results.push_back(shaped("n8c8h9w9_k8r1s1_" + steps, 1));
  const std::vector<SweepLine> lines = find_sweep_lines(refs(results));
  ASSERT_EQ(lines.size(), 1);
  EXPECT_THAT(lines[0].layers, ElementsAre(0, 1, 2));
  EXPECT_THAT(shared_fields_text(refs(results), lines[0].layers), testing::EndsWith(" nhwc pre:silu bias yof9 const"));
}

TEST(SweepLines, KeepOutputTypesApart) {
  std::vector results = swept_over("nXc8h9w9_k8r1s1_fp8_out:bf16_bias", {1, 2, 4});
  results.push_back(shaped("n8c8h9w9_k8r1s1_fp8_bias", 1));
  const std::vector<SweepLine> lines = find_sweep_lines(refs(results));
  ASSERT_EQ(lines.size(), 1);
  EXPECT_THAT(lines[0].layers, ElementsAre(0, 1, 2));
  EXPECT_THAT(shared_fields_text(refs(results), lines[0].layers), testing::EndsWith(" fp8 nhwc out:bf16 bias"));
}

TEST(SweepLines, AreNotThreeLayersOfAModel) {
  std::vector results = swept_over("n1cXh9w9_k8r1s1", {8, 16, 32});
  for (LayerResult& result : results) result.layer.name = "conv" + std::to_string(result.layer.problem.c);
  EXPECT_THAT(swept_axes(results), testing::IsEmpty());
}

TEST(SweepGrids, NeedMoreThanACrossAndShowTies) {
  std::vector results = swept_over("nXc8h9w9_k8r3s3", {1, 2, 4});
  results.push_back(shaped("n1c16h9w9_k8r3s3", 1));
  EXPECT_THAT(find_sweep_grids(refs(results)), testing::IsEmpty());

  results.push_back(shaped("n2c16h9w9_k8r3s3", 10));
  results.back().candidates.push_back(timed("cudnn-legacy", "algo=fft", 10.1));
  results[0].candidates.push_back(timed("cudnn-legacy", "algo=fft", 2));
  const std::vector<SweepGrid> grids = find_sweep_grids(refs(results));
  ASSERT_EQ(grids.size(), 1);
  EXPECT_EQ(grids[0].columns->symbols, "c");
  EXPECT_EQ(grids[0].rows->symbols, "n");
  const std::string map = sweep_map_chart(refs(results), grids[0]).body;
  // The second of two columns, and the middle of three rows.
  EXPECT_THAT(map, testing::HasSubstr("ours tie'><rect x='50.00%' y='30.0'"));
  EXPECT_EQ(map.find(" tie"), map.rfind(" tie"));
}

}  // namespace
}  // namespace convtune::samples
