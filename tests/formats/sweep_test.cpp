#include "formats/problems/sweep.hpp"

#include "formats/helpers.hpp"

namespace convtune {
namespace {

TEST(Sweep, ExpandsListsAndRanges) {
  EXPECT_THAT(expand_list(Field::c, "3, 8:30:8,64:500:x2,1:2"),
              ElementsAre("3", "8", "16", "24", "64", "128", "256", "1", "2"));
  EXPECT_EQ(expand_list(Field::c, "1:9223372036854775807:x2").size(), 63);
  EXPECT_EQ(expand_list(Field::c, "0:9223372036854775807:9223372036854775807").size(), 2);
  for (const auto& [list, cause] : Cases{{"1,,2", "empty item"},
                                         {"8:4", "ends before it starts"},
                                         {"1:8:0", "step of at least 1"},
                                         {"0:8:x2", "never grows"},
                                         {"1:8:x1", "never grows"},
                                         {"1:", "should read like"},
                                         {"1:2:3:4", "should read like"},
                                         {"1,big", "c ('big') is not a whole number"},
                                         {"1:9223372036854775807", "over 100000 values"}}) {
    EXPECT_THAT(error_of([&] { expand_list(Field::c, list); }), HasSubstr(cause));
  }
}

TEST(Sweep, DefaultsFollowEachCombination) {
  const Inputs inputs = read_inputs({.shape = {{"c", "4"}, {"h", "7,9"}, {"k", "c"}, {"r", "1,3"}, {"groups", "c"}}});
  EXPECT_THAT(texts_of(inputs), ElementsAre("n1c4h7w7_k4r1s1_g4_fp16_nhwc", "n1c4h7w7_k4r3s3_g4_fp16_nhwc",
                                            "n1c4h9w9_k4r1s1_g4_fp16_nhwc", "n1c4h9w9_k4r3s3_g4_fp16_nhwc"));
  EXPECT_EQ(inputs.layers[0].name, "n1c4h7w7_k4r1s1_g4_fp16_nhwc");
  EXPECT_THAT(texts_of(read_inputs({.shape = {{"c", "1"},
                                              {"d", "4"},
                                              {"h", "8"},
                                              {"k", "1"},
                                              {"r", "3"},
                                              {"pad", "1"},
                                              {"pad_h", "0"},
                                              {"stride", "1x2x2"}}})),
              ElementsAre("n1c1d4h8w8_k1t3r3s3_pad1x0x1_stride1x2x2_fp16_nhwc"));
}

TEST(Sweep, SamePaddingIsTheLeastThatKeepsTheSize) {
  const Inputs inputs = read_inputs({.shape = {{"c", "1"},
                                               {"h", "1:12"},
                                               {"k", "1"},
                                               {"r", "1:6"},
                                               {"stride", "1:3"},
                                               {"dilation", "1:3"},
                                               {"pad", "same"}}});
  ASSERT_EQ(inputs.layers.size(), 12 * 6 * 3 * 3);
  for (const Layer& layer : inputs.layers) {
    const Axis& axis = layer.problem.w;
    ASSERT_EQ(axis.output(), ceil_div(axis.size, axis.stride)) << layer.name;
    ASSERT_EQ(axis.pad, (axis.pad + axis.pad_end) / 2) << layer.name;
    ASSERT_TRUE(axis.pad_end == 0 || (axis.size + axis.pad + axis.pad_end - axis.reach()) % axis.stride == 0);
  }
}

TEST(Sweep, SkipsAndCountsImpossibleCombinationsUnlessAllAre) {
  InputRequest request{.shape = {{"c", "64"}, {"h", "8"}, {"k", "64"}, {"r", "3"}, {"groups", "1:5"}}};
  const Inputs inputs = read_inputs(request);
  EXPECT_EQ(inputs.layers.size(), 3);
  EXPECT_THAT(inputs.notes,
              ElementsAre(HasSubstr("skipped 2 impossible combinations; the first: n1c64h8w8_k64r3s3_g3")));
  request.shape["groups"] = "3,5";
  EXPECT_THAT(error_of_request(request), HasSubstr("all 2 combinations are impossible"));
  request.shape["groups"] = "3";
  EXPECT_THAT(error_of_request(request), testing::EndsWith("groups (3) does not divide c (64)"));
}

TEST(Sweep, RefusesWhatIsTooLarge) {
  const std::string huge = "9223372036854775807";
  EXPECT_THAT(error_of_request(
                  {.shape = {{"c", "1:9999"}, {"h", "1:9999"}, {"k", "1:9999"}, {"r", "1:9999"}, {"n", "1:9999"}}}),
              HasSubstr("combinations are over the limit of 100000"));
  EXPECT_THAT(error_of_request(
                  {.shape = {{"c", "1"}, {"h", huge}, {"k", "1"}, {"r", huge}, {"dilation", huge}, {"pad", "same"}}}),
              HasSubstr("over the limit"));
}

TEST(SweepToml, TablesInheritTheTopLevel) {
  const Inputs inputs = read_contents(R"(# n,c,h,w,k,r,s
h = 8
k = 4.0
r = 3
pad_w = 2
dtype = "fp32"
[[sweep]]
name = "a, b"
count = 2
c = [1, "2:3"]
[[sweep]]
c = 9
pad = 1
dtype = ["bf16"]
)",
                                      {.dtypes = "fp64", .layouts = "nchw"});
  EXPECT_THAT(texts_of(inputs), ElementsAre("n1c1h8w8_k4r3s3_pad0x2_fp32_nchw", "n1c2h8w8_k4r3s3_pad0x2_fp32_nchw",
                                            "n1c3h8w8_k4r3s3_pad0x2_fp32_nchw", "n1c9h8w8_k4r3s3_pad1_bf16_nchw"));
  EXPECT_EQ(inputs.layers[2].name, "a, b");
  EXPECT_EQ(inputs.layers[2].count, 2);
}

TEST(SweepToml, ATablesKernelSizeReplacesTheTopLevelsFilter) {
  EXPECT_THAT(texts_of(read_contents("c = 4\nh = 8\nk = 4\nr = 3\ns = 1\n[[sweep]]\nkernel_size = 5\n[[sweep]]")),
              ElementsAre("n1c4h8w8_k4r5s5_fp16_nhwc", "n1c4h8w8_k4r3s1_fp16_nhwc"));
  EXPECT_THAT(texts_of(read_contents(
                  "c = 4\nh = 8\nk = 4\nkernel_size = 5\n[[sweep]]\nr = 3\n[[sweep]]\nr = 1\nkernel_size = 7")),
              ElementsAre("n1c4h8w8_k4r3s3_fp16_nhwc", "n1c4h8w8_k4r1s7_fp16_nhwc"));
}

TEST(SweepToml, ANameMayHoldAnyCharacter) {
  EXPECT_EQ(read_contents("c = 1 # é\nh = 1\nk = 1\nr = 1\nname = 'größe~41'").layers.at(0).name, "größe~41");
}

TEST(SweepToml, ErrorsGiveTheLineAndTheCause) {
  for (const auto& [rest, cause] :
       Cases{{"r = 1\nstrid = 2", "in:5: unknown key 'strid'"},
             {"[[sweeps]]\nr = 1", "in:4: unknown key 'sweeps'"},
             {"[[sweep]]\nr = 1\nkk = 1", "in:6: unknown key 'kk'"},
             {"[[sweep]]\nn = 1", "in:4: the sweep has no r"},
             {"sweep = 1", "in:4: sweep should be a table"},
             {"r = 1:3", "in:4: not valid TOML"},
             {"größe = 1", "in:4: not valid TOML (ranges and words need quotes): a ~ or a character outside ASCII"},
             {"r" + std::string(1001, '.'), "in:4: the line has over 1000 dots"},
             {"r = 1\nn = '1,024'", "in:5: n: in '1,024' a comma separates the items"},
             {"r = []", "in:4: r: no value"},
             {"r = true", "in:4: r: expected a number"},
             {"r = 1.5", "in:4: r: r ('1.5') is not a whole number"},
             {"[sweep]\nr = 9", "in:4: n1c1h8w8_k1r9s9_fp16_nhwc: the filter spans 9"}}) {
    EXPECT_THAT(error_of_contents("c = 1\nh = 8\nk = 1\n" + rest), HasSubstr(cause));
  }
}

TEST(SweepToml, TheShippedSweepsReadCleanly) {
  int files = 0;
  for (const auto& file : std::filesystem::directory_iterator("configs/sweeps")) {
    const Inputs inputs = read_inputs({.inputs = {file.path()}});
    EXPECT_THAT(inputs.notes, IsEmpty()) << file;
    EXPECT_LE(inputs.layers.size(), 50) << file;
    ++files;
  }
  EXPECT_GT(files, 0);
}

}  // namespace
}  // namespace convtune
