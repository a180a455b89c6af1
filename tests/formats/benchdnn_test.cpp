#include "formats/helpers.hpp"
#include "formats/importers/imported.hpp"

namespace convtune {
namespace {

TEST(Benchdnn, DeducesWhatADescriptorLeavesOut) {
  for (const auto& [descriptor, text] : Cases{
           {"ic3oc5ih9kh3", "n2c3h9w9_k5r3s3"},
           {"g2mb7_ic4oc6_ih9kh3sh2ph1dh1_iw8kw1", "n7c4h9w8_k6r3s1_pad1x0_stride2x1_dil2x1_g2"},
           {"ic3oc5iw9kw2", "n2c3h1w9_k5r1s2"},
           {"ic3oc5id9kd3", "n2c3d9h9w9_k5t3r3s3"},
           {"ic3oc5id4kd1ih5kh2iw6kw3", "n2c3d4h5w6_k5t1r2s3"},
           {"ic3oc5ih9oh9kh3", "n2c3h9w9_k5r3s3_pad1"},
           {"ic3oc5ih8oh4kh3sh2ph1", "n2c3h8w8_k5r3s3_pad1_stride2"},
           {"ic3oc5ih8oh4kh3sh2", "n2c3h8w8_k5r3s3_padend1_stride2"},
           {"ic3oc5ih8oh4kh1sh2ph0", "n2c3h8w8_k5r1s1_stride2"},
       }) {
    EXPECT_EQ(read_contents(descriptor).layers.at(0).problem, parse_problem(text).problem) << descriptor;
  }
}

TEST(Benchdnn, ReadsNamesAndCountsAndLeavesTheRestToFlags) {
  const Inputs inputs = read_contents(
      "# net\r\n\r\nic3oc5ih9kh3n\"a #1*4\" # first\r\n# ic1oc1ih1kh1\r\nic3oc5ih9kh3nb*2 ic1oc1ih1kh1n\"c*d\"",
      {.dtypes = "fp32"});
  EXPECT_THAT(inputs.layers, ElementsAre(Layer{"a #1", 6, parse_problem("n2c3h9w9_k5r3s3_fp32").problem},
                                         Layer{"c*d", 1, parse_problem("n2c1h1w1_k1r1s1_fp32").problem}));
}

TEST(Benchdnn, CountsNegativePadding) {
  EXPECT_THAT(read_contents("ic1oc1ih9kh3\nic1oc1ih9kh3ph-1\nic1oc1ih9oh3kh3ph0\nic1oc1ih9oh3kh3\n").notes,
              ElementsAre(HasSubstr("negative padding (3 times, first at line 2)")));
}

TEST(Benchdnn, AMalformedLineGetsItsNumberAndCause) {
  for (const auto& [line, cause] : Cases{
           {"ic3oc5ih9", "the descriptor lacks kh"},
           {"ic3ih9kh3", "the descriptor lacks oc"},
           {"ic3oc5ih9kx3", "expected a benchdnn key and its number, such as ic64, at 'kx3'"},
           {"ic3oc5ih9kh3sh0oh1", "sh (0) must be at least 1"},
           {"ic3oc5ih9kh3n\"open", "the name '\"open' must come last"},
           {"ic3oc5ih9kh3n\"a*0\"", "count (0) must be from 1"},
           {"g2ic3oc4ih9kh3", "groups (2) does not divide c (3)"},
           {"ic3oc5ih9kh3oh9223372036854775807", "oh ('9223372036854775807') is over the limit"},
           {"ic3oc5ih9kh1073741824dh1073741823oh1073741824sh1073741824", "pad_h (1152921503533105148) is over"},
           {"--dt=s8 ic3oc5ih9kh3", "'--dt=s8' is an option of benchdnn"},
       }) {
    EXPECT_THAT(error_of_contents("ic1oc1ih1kh1\n" + line), HasSubstr("in:2: " + cause));
  }
}

TEST(Benchdnn, EndPaddingGivesTheOutputSizeWheneverAnyCan) {
  for (std::int64_t i = 0; i < 1200; ++i) {
    Axis axis{
        .size = 5 + i % 5, .taps = 1 + i / 5 % 4, .pad = i / 20 % 4, .pad_end = i / 80 % 5, .stride = 1 + i / 400};
    const std::int64_t output = axis.output();
    const bool was_symmetric = axis.pad == axis.pad_end;
    fit_end_padding(axis, output);
    EXPECT_EQ(axis.output(), output);
    EXPECT_GE(axis.pad_end, 0);
    EXPECT_TRUE(!was_symmetric || axis.pad == axis.pad_end);
  }
}

}  // namespace
}  // namespace convtune
