#include <map>

#include "formats/helpers.hpp"

namespace convtune {
namespace {

std::vector<std::string> sized(const std::string& contents, const std::string& sizes) {
  std::vector<std::string> texts;
  for (const Layer& layer : read_contents(contents, {.sizes = sizes}).layers) texts.push_back(size_text(layer.problem));
  return texts;
}

/// What ResNet-50's stem, its pooling and its three strided stages make of one extent.
std::map<std::int64_t, std::int64_t> resnet_extents(std::int64_t image) {
  const std::int64_t pooled = Axis{Axis{image, 7, 3, 3, 2}.output(), 3, 1, 1, 2}.output();
  std::map<std::int64_t, std::int64_t> extents{{224, image}, {56, pooled}};
  for (const std::int64_t stage : {28, 14, 7}) extents[stage] = Axis{extents[2 * stage], 3, 1, 1, 2}.output();
  return extents;
}

TEST(ImageSizes, ResNetGetsItsTrueShapes) {
  const auto layers = read_inputs({.inputs = {"resnet50"}}).layers;
  for (const auto& [h, w] : {std::pair{192, 192}, {256, 256}, {288, 352}, {200, 200}, {225, 225}, {97, 1023}}) {
    auto expected = layers;
    for (Layer& layer : expected) {
      layer.problem.h.size = resnet_extents(h).at(layer.problem.h.size);
      layer.problem.w.size = resnet_extents(w).at(layer.problem.w.size);
    }
    const std::string size = std::to_string(h) + (h == w ? "" : "x" + std::to_string(w));
    EXPECT_EQ(read_inputs({.inputs = {"resnet50"}, .sizes = size}).layers, expected) << size;
  }
}

TEST(ImageSizes, EachFormOfItem) {
  const std::string volume = "n1c1d4h10w10_k1t1r1s1\nn1c1d8h20w20_k1t1r1s1\n";
  EXPECT_THAT(sized(volume, "30"), ElementsAre("15x15x15", "30x30x30"));
  EXPECT_THAT(sized(volume, "31X40"), ElementsAre("4x16x20", "8x31x40"));
  EXPECT_THAT(sized(volume, "3x31x40"), ElementsAre("2x16x20", "3x31x40"));
  EXPECT_THAT(sized(volume, "12.5%"), ElementsAre("2x2", "3x3"));
  EXPECT_THAT(sized("n1c1h1w512_k1r1s3", "100,60%,93%,170%"), ElementsAre("1x100", "1x308", "1x477", "1x871"));
  EXPECT_THAT(sized("n1c1h8w8_k1r1s1", "4:16:x2,5:6"), ElementsAre("4x4", "8x8", "16x16", "5x5", "6x6"));
}

TEST(ImageSizes, OnePositionStaysOneAndAnUpsampledAxisStaysEven) {
  EXPECT_THAT(sized("n1c1h1w1_k1r1s1\nn1c1h20w20_k1r1s1_pre:up2w\nn1c1h10w10_k1r1s1\n", "25"),
              ElementsAre("1x1", "25x26", "13x13"));
  const Inputs inputs = read_contents("n1c1h1w8_k1r1s1", {.sizes = "4x6"});
  EXPECT_THAT(texts_of(inputs), ElementsAre("n1c1h1w6_k1r1s1_fp16_nhwc"));
  EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("--size 4x6 names an axis that its largest image (1x8) lacks")));
}

TEST(ImageSizes, EachInputHasItsOwnLargestImage) {
  const Inputs inputs = read_inputs({.inputs = {"lenet", "n1c1h7w7_k1r1s1"},
                                     .shape = {{"c", "2"}, {"h", "4,8"}, {"k", "1"}, {"r", "1"}},
                                     .sizes = "56"});
  EXPECT_THAT(texts_of(inputs),
              ElementsAre("n1c1h56w56_k20r5s5_fp16_nhwc", "n1c20h24w24_k50r5s5_fp16_nhwc",
                          "n1c1h56w56_k1r1s1_fp16_nhwc", "n1c2h28w28_k1r1s1_fp16_nhwc", "n1c2h56w56_k1r1s1_fp16_nhwc"));
  EXPECT_EQ(inputs.layers[0].name, "lenet.conv1");
  EXPECT_EQ(inputs.layers[2].name, "n1c1h56w56_k1r1s1_fp16_nhwc");
}

TEST(ImageSizes, OneSizeWrittenTwiceCountsOnce) {
  EXPECT_EQ(read_inputs({.inputs = {"lenet"}, .sizes = "28,28x28,100%"}).layers,
            read_inputs({.inputs = {"lenet"}}).layers);
}

TEST(ImageSizes, WhatIsImpossibleIsSkippedOrRefused) {
  EXPECT_THAT(read_inputs({.inputs = {"lenet"}, .sizes = "8,28"}).notes,
              ElementsAre(HasSubstr("--size: skipped 1 impossible combination: n1c20h4w4")));
  for (const auto& [sizes, cause] : Cases{{"8", "'lenet.conv2' with --size"},
                                          {"0", "--size: w (0) must be at least 1"},
                                          {"0x8", "--size: h (0) must be at least 1"},
                                          {"9999999999", "over the limit"},
                                          {"0.6", "'0.6' is no size: write 256, 288x352, 16x288x352 or 60%"},
                                          {"1x2x3x4", "is no size"},
                                          {"8x", "is no size"},
                                          {"8,", "has an empty item"},
                                          {"-5%", "must lie between"},
                                          {"nan%", "must lie between"},
                                          {"50%x50%", "is not a number"}}) {
    EXPECT_THAT(error_of_request({.inputs = {"lenet"}, .sizes = sizes}), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace convtune
