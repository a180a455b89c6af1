#include "report/plots/roofline.hpp"

#include <gmock/gmock.h>

#include "report/plots/svg.hpp"
#include "samples.hpp"

namespace convtune::samples {
namespace {

double number_after(const std::string& svg, const std::string& start, const std::string& attribute) {
  return std::stod(svg.substr(svg.find(attribute + "='", svg.find(start)) + attribute.size() + 2));
}

TEST(LogScale, HoldsItsValuesAndHasRoomyTicks) {
  for (const double most : {0.5, 0.51, 1.9, 30.0, 7e4, 1e12}) {
    const LogScale scale = scale_over({0.5, most}, 0, 100);
    EXPECT_GT(scale.pixel(0.5), 0);
    EXPECT_LT(scale.pixel(most), 100);
    EXPECT_EQ(scale.pixel(1e300), 100);
    const std::vector<double> ticks = ticks_of(scale, 14);
    ASSERT_GE(ticks.size(), 2) << most;
    for (std::size_t i = 1; i < ticks.size(); ++i) EXPECT_GE(scale.pixel(ticks[i]) - scale.pixel(ticks[i - 1]), 14);
  }
}

TEST(Roofline, PlacesEachMarkByItsRateAndIntensity) {
  // im2col moves 10 MB where the problem has 6.
  const LayerResult layer = layer_of("<script>&\x01", 1,
                                     {timed("tiled", "a", 10, {Role::winner}), timed("im2col", "b", 1000),
                                      timed("cudnn-graph", "c", 100, {Role::cudnn_best})});
  const std::string svg = roofline_svg(std::vector{layer});
  for (const char* part : {"<title>&lt;script&gt;&amp;?\n", "200 TFLOP/s at 333 FLOP/B (tiled)",
                           "20.0 TFLOP/s at 333 FLOP/B (cudnn-graph)", "2.00 TFLOP/s at 200 FLOP/B (im2col)",
                           ">fp16 500<", "memory 3000 GB/s", "Winner: Ours (1)"}) {
    EXPECT_THAT(svg, testing::HasSubstr(part));
  }
  const auto place = [&](const std::string& mark, const char* axis) { return number_after(svg, "mark " + mark, axis); };
  const double decade = place("cudnn", " y") - place("ours", " y");
  EXPECT_GT(decade, 50);
  EXPECT_NEAR(place("im2col", " y") - place("cudnn", " y"), decade, 0.2);
  EXPECT_EQ(place("cudnn", " x"), place("ours", " x"));
  EXPECT_LT(place("im2col", " x"), place("ours", " x"));
  // The flat of the roof is at 500 TFLOP/s.
  EXPECT_NEAR(place("ours", " y") - number_after(svg.substr(svg.find("class='roof'")), "<line", "y1"),
              decade * std::log10(2.5), 0.2);
}

TEST(Roofline, AnEightBitLayerHasItsOwnCeilingAndBytes) {
  std::vector results(3, layer_of("conv", 1, {timed("tiled", "a", 10, {Role::winner})}));
  results[1].layer.problem.dtype = results[2].layer.problem.dtype = DataType::fp8;
  results[1].ceilings.tflops = results[2].ceilings.tflops = 900;
  results[2].layer.problem.output_dtype = DataType::bf16;
  const std::string svg = roofline_svg(results);
  for (const char* part : {">fp16 500<", ">fp8 900<", "at 333 FLOP/B", "at 667 FLOP/B", "at 500 FLOP/B"})
    EXPECT_THAT(svg, testing::HasSubstr(part));
}

TEST(Roofline, GivesEachDeviceAPanelEvenWithoutCeilingsOrWinners) {
  std::vector results(3, layer_of("conv", 1, {timed("cpu-direct", "plain", 1e6, {Role::winner})}));
  results[1].environment.gpu = "cpu: A";
  results[1].ceilings = {};
  results[2].environment.gpu = "Empty";
  results[2].candidates.clear();
  const std::string svg = roofline_svg(results);
  for (const char* part : {">NVIDIA H100<", ">cpu: A<", "2.00 GFLOP/s", "no ceilings", "1 more with no winner"}) {
    EXPECT_THAT(svg, testing::HasSubstr(part));
  }
  EXPECT_THAT(svg, testing::Not(testing::ContainsRegex("nan|inf")));
  EXPECT_THAT(roofline_svg({}), testing::HasSubstr("No results"));
}

}  // namespace
}  // namespace convtune::samples
