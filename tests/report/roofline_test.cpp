#include "report/roofline.hpp"

#include <gmock/gmock.h>

#include "report/svg.hpp"
#include "samples.hpp"

namespace convtune::samples {
namespace {

double number_after(const std::string& svg, const std::string& start, const std::string& attribute) {
  return std::stod(svg.substr(svg.find(attribute + "='", svg.find(start)) + attribute.size() + 2));
}

TEST(LogScale, SpansWholeDecades) {
  const LogScale scale = scale_over({0.5, 30}, 0, 300);
  EXPECT_DOUBLE_EQ(scale.pixel(0.1), 0);
  EXPECT_DOUBLE_EQ(scale.pixel(10), 200);
  EXPECT_DOUBLE_EQ(scale.pixel(100), 300);
}

TEST(Roofline, PutsTheWinnerAboveCudnnAndEscapesNames) {
  const std::string svg = roofline_svg(std::vector{
      layer_of("<script>&\x01", 1,
               {timed("tiled", "a", 10, {Role::winner}), timed("cudnn-graph", "b", 100, {Role::cudnn_best})})});
  for (const char* part : {"<title>&lt;script&gt;&amp;?\n", "winner: 10.0 us, 200 TFLOP/s, tiled a",
                           "cuDNN's best: 100 us, 20.0 TFLOP/s", "fp16 500 TFLOP/s", "memory 3000 GB/s", "tiled (1)"}) {
    EXPECT_THAT(svg, testing::HasSubstr(part));
  }
  // The rates span two decades over 440 pixels, and cuDNN is one decade down.
  EXPECT_NEAR(number_after(svg, "<title>", "y1") - number_after(svg, "<title>", "cy"), 220, 0.11);
  EXPECT_EQ(number_after(svg, "<title>", "x1"), number_after(svg, "<title>", "cx"));
}

TEST(Roofline, GivesEachDeviceAPanelEvenWithoutCeilingsOrWinners) {
  std::vector results(3, layer_of("conv", 1, {timed("cpu-direct", "plain", 1e6, {Role::winner})}));
  results[1].environment.gpu = "cpu: A";
  results[1].ceilings = {};
  results[2].environment.gpu = "Empty";
  results[2].candidates.clear();
  const std::string svg = roofline_svg(results);
  for (const char* part :
       {">NVIDIA H100<", ">cpu: A<", "2.00 GFLOP/s", "no ceilings", "1 more with no valid candidate"}) {
    EXPECT_THAT(svg, testing::HasSubstr(part));
  }
  EXPECT_THAT(svg, testing::Not(testing::ContainsRegex("nan|inf")));
  EXPECT_THAT(roofline_svg({}), testing::HasSubstr("No results"));
}

}  // namespace
}  // namespace convtune::samples
