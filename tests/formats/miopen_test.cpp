#include "formats/helpers.hpp"

namespace convtune {
namespace {

std::string driver_line(const std::string& flags, const std::string& verb = "convfp16") {
  return "./bin/MIOpenDriver " + verb + " -n 2 -c 4 -k 6 -H 8 -W 10 -F 1 " + flags + "\n";
}

TEST(Miopen, ReadsEachKindOfFlag) {
  for (const auto& [flags, text] : Cases{
           {"", "n2c4h8w10_k6r3s3_fp16_nchw"},
           {"-y 1 -x 5 -p 1 -q 2 -u 2 -v 3 -l 1 -j 2 -g 2 -t 1",
            "n2c4h8w10_k6r1s5_pad1x2_stride2x3_dil1x2_g2_fp16_nchw"},
           {"--batchsize 7 --fil_h 1 --conv_stride_d 0 --dilation_d 0 --in_d 0", "n7c4h8w10_k6r1s3_fp16_nchw"},
           {"-I NHWC -f NHWC --out_layout NHWC 2>&1 | tee log", "n2c4h8w10_k6r3s3_fp16_nhwc"},
           {"-f GNC01 -I NGC01 -O NGC01", "n2c4h8w10_k6r3s3_fp16_nchw"},
           {"-f NGC01 -I NGC01 -O NGC01", "n2c4h8w10_k6r3s3_fp16_nchw"},
           {"-f N01GC -I N01GC -O N01GC", "n2c4h8w10_k6r3s3_fp16_nhwc"},
           {">log 2>&1 -y 1 &> other -x 5 </dev/null -g 2|tee", "n2c4h8w10_k6r1s5_g2_fp16_nchw"},
           {"> log_$(date -u +%s).txt -y 1 2> \"my log\" => 0.5 ms", "n2c4h8w10_k6r1s3_fp16_nchw"},
           {"-d \"a&b;c.bin\" -S <id> -y 1 2> >(tee -a err >&2)", "n2c4h8w10_k6r1s3_fp16_nchw"},
           {"-f GN01C -I N01GC -O N01GC", "n2c4h8w10_k6r3s3_fp16_nhwc"},
           {"-_ 3 '-!' 9 -@ 2 -\\$ 1 -# 3 -^ 2 # deep", "n2c4d9h8w10_k6t2r3s3_pad1x0x0_stride3x1x1_dil2x1x1_fp16_nchw"},
           {"-z same -p 5 -u 2 \\\n  -x 5", "n2c4h8w10_k6r3s5_pad0x2_stride2x1_fp16_nchw"},
           {"\x1b[1;32m-y 1\x1b[0m", "n2c4h8w10_k6r1s3_fp16_nchw"},
           {"-z valid -p 5; echo done", "n2c4h8w10_k6r3s3_fp16_nchw"},
           {"-z same -l 2 -j 2", "n2c4h8w10_k6r3s3_dil2_fp16_nchw"},
           {"-m trans -u 2 -v 2 -p 1 -q 1 -Y 1", "n2c6h16w19_k4r3s3_pad1_stride2_fp16_nchw_dgrad"},
           {"-m trans -F 2", "n2c6h10w12_k4r3s3_fp16_nchw"},
           {"-m trans -F 4", "n2c6h10w12_k4r3s3_fp16_nchw_wgrad"},
       }) {
    const Inputs inputs = read_contents(driver_line(flags));
    EXPECT_THAT(texts_of(inputs), ElementsAre(text)) << flags;
    EXPECT_THAT(inputs.notes, IsEmpty()) << flags;
  }
}

TEST(Miopen, TheDefaultsAreTheDriversAndTheMaskPicksPasses) {
  EXPECT_THAT(texts_of(read_contents("MIOpenDriver conv")),
              ElementsAre("n100c3h32w32_k32r3s3_fp32_nchw", "n100c3h32w32_k32r3s3_fp32_nchw_dgrad",
                          "n100c3h32w32_k32r3s3_fp32_nchw_wgrad"));
  EXPECT_THAT(texts_of(read_contents("convbfp16 -F 5")),
              ElementsAre("n100c3h32w32_k32r3s3_bf16_nchw", "n100c3h32w32_k32r3s3_bf16_nchw_wgrad"));
}

TEST(Miopen, EightBitsAreForwardAndChannelsLast) {
  const Inputs fp8 = read_contents(driver_line("-I NHWC -f NHWC -O NHWC", "convfp8"));
  EXPECT_THAT(texts_of(fp8), ElementsAre("n2c4h8w10_k6r3s3_fp8_nhwc"));
  EXPECT_THAT(fp8.notes, IsEmpty());
  const Inputs int8 = read_contents(driver_line("-F 0", "convint8") + driver_line("-c 16384", "convint8") +
                                    driver_line("-Z 1", "convint8"));
  EXPECT_THAT(texts_of(int8), ElementsAre("n2c4h8w10_k6r3s3_int8_nhwc_out:fp32"));
  EXPECT_THAT(int8.notes, testing::UnorderedElementsAre(HasSubstr("a gradient in 8 bits (2 times"),
                                                        HasSubstr("nchw as nhwc"), HasSubstr("int32 output as fp32"),
                                                        HasSubstr("sums 147456 products"), HasSubstr("vectorised")));
  EXPECT_THAT(error_of_contents(driver_line("-g 3", "convint8")), HasSubstr("in:1: groups (3) does not divide"));
}

TEST(Miopen, ReadsEveryCommandOfALine) {
  const Inputs inputs = read_contents(
      "cd bin && MIOpenDriver conv -F 1 -n 1 && MIOpenDriver convbfp8 -F 1 || ./MIOpenDriver conv -F 1 -n 2; conv -F 1 "
      "-n 3");
  EXPECT_THAT(texts_of(inputs), ElementsAre(HasSubstr("n1c3"), HasSubstr("n2c3"), HasSubstr("n3c3")));
  EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("'convbfp8'")));
  EXPECT_EQ(read_contents("sh -c 'MIOpenDriver conv -F 1 -n 1; MIOpenDriver conv -F 1 && true'").layers.size(), 2);
  EXPECT_THAT(texts_of(read_contents(
                  "<gpu0> MIOpenDriver conv -F 1 -n 1&&MIOpenDriver conv -F 1 -n 2 >a;MIOpenDriver conv -F 1")),
              ElementsAre(HasSubstr("n1c3"), HasSubstr("n2c3"), HasSubstr("n100c3")));
}

TEST(Miopen, CountsRepeatsBehindAnyPrefix) {
  const std::string line = driver_line("");
  const Inputs inputs = read_contents("MIOpen(HIP): Command [LogCmdConvolution] " + line + "# " + line + "     40 " +
                                      line + "     3\t" + line + "1700000000 " + line);
  ASSERT_EQ(inputs.layers.size(), 1);
  EXPECT_EQ(inputs.layers[0].count, 43);
}

TEST(Miopen, NamesAndCountsWhatItLeavesOut) {
  const std::string e5m2 = driver_line("", "convbfp8");
  EXPECT_THAT(
      read_contents("epoch = 1\n" + e5m2 + e5m2 + driver_line("-p -1") + driver_line("-I NHWC") +
                    driver_line("", "bnorm") + driver_line("--padh 1 -b 1") + driver_line("-L 4"))
          .notes,
      testing::UnorderedElementsAre(HasSubstr("no MIOpenDriver command (once, at line 1)"),
                                    HasSubstr("'convbfp8' (2 times, first at line 2)"), HasSubstr("negative padding"),
                                    HasSubstr("mixed layouts"), HasSubstr("'bnorm'"), HasSubstr("'--padh'"),
                                    HasSubstr("the bias"), HasSubstr("vectorised")));
  EXPECT_THAT(error_of_contents(e5m2), HasSubstr("no convolution that convtune can describe: skipped, for the data"));
}

TEST(Miopen, AMalformedLineGetsItsNumberAndCause) {
  for (const auto& [flags, cause] : Cases{
           {"-y", "'-y' has no value"},
           {"-y three", "fil_h ('three') is not a whole number"},
           {"-y 3 3", "expected a flag, not '3'"},
           {"-g 3", "groups (3) does not divide c (4)"},
           {"-z same -u 0", "conv_stride_h (0) must be at least 1"},
           {"-F 8", "forw (8) must be from 0 to 7"},
           {"-m group", "unknown mode 'group'"},
           {"-z full", "unknown pad_mode 'full'"},
           {"-_ 4", "spatial_dim (4) must be 2 or 3"},
           {"-n 99999999999999999999", "batchsize ('99999999999999999999') is over the limit"},
           {"-m trans -H 1073741824 -u 1073741824", "h (1152921503533105155) is over the limit"},
       }) {
    EXPECT_THAT(error_of_contents(driver_line("") + driver_line(flags)), HasSubstr("in:2: " + cause));
  }
}

}  // namespace
}  // namespace convtune
