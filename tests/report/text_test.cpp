#include <gmock/gmock.h>

#include "core/text.hpp"
#include "report/figures.hpp"
#include "report/terminal/listing.hpp"
#include "report/terminal/progress.hpp"
#include "report/terminal/ranking.hpp"
#include "report/terminal/summary.hpp"
#include "report/terminal/table.hpp"
#include "samples.hpp"

namespace convtune::samples {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Table, AlignsByCharactersAndDropsEmptyColumns) {
  EXPECT_EQ(format_table({{"name"}, {"unused"}, {"us", Align::right}}, {{"größe", "", "1"}, {"a\tb", "", "123"}}),
            "name    us\ngröße    1\na?b    123\n");
}

TEST(Figures, KeepThreeDigits) {
  EXPECT_EQ(format_figure(0.01234), "0.0123");
  EXPECT_EQ(format_figure(9.999), "10.0");
  EXPECT_EQ(format_figure(12345.6), "12346");
  EXPECT_EQ(format_time(999.7), "1.00 ms");
  EXPECT_EQ(format_time(2.5e6), "2.50 s");
}

TEST(Progress, EstimatesFromThePaceSoFar) {
  EXPECT_EQ((Progress{12, 112, 24}.line("conv")), "[12/112] conv  0:24 elapsed, about 3:20 left");
  EXPECT_EQ((Progress{0, 112, 2}.line("a\rb")), "[0/112] a?b  0:02 elapsed");
  EXPECT_EQ((Progress{.done = 1, .total = 100, .elapsed_s = 6, .budget_s = 10}.left_s()), 4);
  EXPECT_EQ(format_duration(3722.6), "1:02:03");
}

LayerResult crowded_layer() {
  LayerResult result =
      layer_of("conv\x1b", 3,
               {timed("cudnn-legacy", "algo=implicit_precomp_gemm math=tensor_op", 40, {Role::get_v7, Role::find}),
                timed("cudnn-graph", "engine=5", 20, {Role::heuristic, Role::cudnn_best}),
                timed("tiled", "tile_m=128 tile_n=64 stages=4 split_k=2", 10, {Role::winner}),
                timed("tiled", std::string(200, 'x'), 11),
                {.provider = "hopper", .reason = "needs NHWC"}});
  result.candidates[0].claimed_us = 77;
  result.candidates[0].plan->notes = "tensor cores";
  result.candidates[1].plan = PlanInfo{.workspace_bytes = 2048, .notes = "tensor cores; Winograd"};
  for (const Status status : {Status::wrong, Status::crashed, Status::timeout}) {
    result.candidates.push_back({"tiled", "bad", status, "its own reason"});
  }
  result.candidates.resize(result.candidates.size() + 300, {"cudnn-graph", "engine=9", Status::pruned, "too slow"});
  return result;
}

TEST(Ranking, ShowsFinalistsAndFailuresAndCountsTheRest) {
  const std::string text = format_ranking(crowded_layer());
  for (const std::string_view line : split(text, '\n')) EXPECT_LE(text_width(line), kTerminalColumns) << line;
  for (const char* part :
       {"conv? n1000c1000h1w1_k1000r1s1_fp16_nhwc count 3 ceilings 5.00 us\n",
        "tiled tm128 tn64 st4 sk2 10.0 2.0% 1.00x 200 600 5.00 0 B winner\n",
        "engine=5 20.0 2.0% 2.00x 100 300 5.00 2.00 KiB cudnn_best", "claimed 77.0 us",
        "[1] tensor cores [2] Winograd\n", "wrong: tiled bad: its own reason", "crashed: tiled bad: its own reason",
        "timeout: tiled bad: its own reason", "hopper has no candidate: needs NHWC", "others: 300 pruned\n"}) {
    EXPECT_THAT(squeeze(text), HasSubstr(part));
  }
  EXPECT_LT(text.find("tiled"), text.find("cudnn-graph"));
  EXPECT_LT(text.find("cudnn-graph"), text.find("cudnn-legacy"));
}

TEST(Ranking, FullDetailListsEverything) {
  const std::string text = format_ranking(crowded_layer(), RankingDetail::all);
  EXPECT_THAT(text, HasSubstr(std::string(200, 'x')));
  EXPECT_THAT(split(text, '\n'), testing::Contains("  pruned: cudnn-graph engine=9: too slow").Times(300));
}

TEST(Ranking, SaysWhichRoleWasNotMeasured) {
  LayerResult result = layer_of("conv", 1, {timed("tiled", "ours", 10, {Role::winner})});
  result.candidates.push_back(
      {.provider = "cudnn-legacy", .status = Status::pruned, .reason = "too slow to ask", .roles = {Role::find}});
  EXPECT_THAT(format_ranking(result), testing::HasSubstr("find is not measured: too slow to ask"));
}

TEST(Ranking, SaysWhenNothingIsValid) {
  Measurement refused{"cudnn-legacy", "fft", Status::over_limit, "needs 90 GiB"};
  refused.roles = {Role::get_v7};
  EXPECT_THAT(format_ranking(layer_of("conv", 1, {refused})),
              HasSubstr("no valid candidate\n  over_limit: cudnn-legacy fft (chosen by get_v7): needs 90 GiB\n"));
}

TEST(Summary, WeighsByCountAndComparesLikeWithLike) {
  Measurement wrong = timed("cudnn-legacy", "w", 1, {Role::find});
  wrong.status = Status::wrong;
  const std::vector results{
      layer_of("often", 10,
               {timed("tiled", "a", 10, {Role::winner}), timed("cudnn-legacy", "b", 12, {Role::get_v7}), wrong}),
      layer_of("once", 1,
               {timed("cudnn-graph", "a", 100, {Role::winner}),
                timed("cudnn-legacy", "b", 300, {Role::get_v7, Role::find})}),
      layer_of("hopeless", 2, {wrong})};
  const std::string text = squeeze(format_summary(results));
  for (const char* part :
       {"3 layers (13 calls) on NVIDIA H100", "winners 200 us 1.00x\n", "Get_v7 420 us 2.10x 3.00x once\n",
        "Find 300 us 3.00x 1 of 2 3.00x once\n", "measured ceilings 55.0 us 0.28x\n",
        "Layers won: cudnn-graph 1, tiled 1\n", "1 layer: hopeless\n"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
}

TEST(Summary, KeepsDevicesApartAndLeavesCudnnOffTheCpu) {
  std::vector results(2, layer_of("conv", 1, {timed("cpu-direct", "plain", 1e6, {Role::winner})}));
  results[0].environment.gpu = "cpu: A";
  results[1].environment.gpu = "cpu: B";
  const std::string text = format_summary(results);
  EXPECT_THAT(text, HasSubstr("1 layer (1 call) on cpu: A"));
  EXPECT_THAT(text, HasSubstr("1 layer (1 call) on cpu: B"));
  EXPECT_THAT(text, Not(HasSubstr("cuDNN")));
  EXPECT_THAT(format_ranking(results[0]), HasSubstr("GFLOP/s"));
  EXPECT_EQ(format_summary({}), "No layers to summarise.\n");
}

TEST(Summary, KeepsThePartitionsOfACardApartAsThePageDoes) {
  std::vector results(2, layer_of("conv", 1, {timed("tiled", "a", 10, {Role::winner})}));
  results[1].environment.multiprocessors = 60;
  EXPECT_THAT(format_summary(results), HasSubstr("1 layer (1 call) on NVIDIA H100, 60 SMs"));
}

TEST(Summary, OfAnEagerRunCountsHostTime) {
  LayerResult result =
      layer_of("conv", 2, {timed("tiled", "a", 4, {Role::winner}), timed("cudnn-legacy", "b", 3, {Role::get_v7})});
  result.candidates[1].host_us = 20;
  result.objective = Objective::eager;
  const std::string text = squeeze(format_summary(std::vector{result}) + format_ranking(result));
  for (const char* part : {"launched eagerly", "winners 10.0 us 1.00x\n", "Get_v7 40.0 us 4.00x", "b 3.00 2.0% 4.00x"})
    EXPECT_THAT(text, HasSubstr(part));
}

TEST(Listing, GivesTheWinnerAndItsSpeedUp) {
  const std::string text = squeeze(format_listing(std::vector{crowded_layer(), layer_of("bad", 1, {})}));
  EXPECT_THAT(text, HasSubstr("conv? n1000c1000h1w1_k1000r1s1_fp16_nhwc NVIDIA H100 tiled 10.0 us 2.00x\n"));
  EXPECT_THAT(text, HasSubstr("NVIDIA H100 none valid\n"));
}

TEST(Summary, SetsTimesUnderContinuousLoadAgainstEachOther) {
  std::vector results(
      2,
      layer_of("a", 2, {timed("hopper", "a", 10, {Role::winner}), timed("cudnn-graph", "b", 11, {Role::cudnn_best})}));
  results[1].layer.name = "b";
  EXPECT_THAT(format_summary(results) + format_ranking(results[0], RankingDetail::finalists),
              testing::Not(testing::ContainsRegex("continuous|sustained")));
  results[0].candidates[0].sustained_us = results[1].candidates[0].sustained_us = 12;
  results[0].candidates[1].sustained_us = 18;
  EXPECT_THAT(format_summary(results), testing::HasSubstr("the winners take 48.0 us, 1.20x their time with rests."));
  EXPECT_THAT(
      format_summary(results),
      testing::ContainsRegex("takes 36.0 us on 1[[:space:]]+of[[:space:]]+2[[:space:]]+layers,[[:space:]]+1.50x"));
  EXPECT_THAT(format_ranking(results[0], RankingDetail::finalists),
              testing::ContainsRegex("sustained.* 12.0 .* 18.0 "));
}

}  // namespace
}  // namespace convtune::samples
