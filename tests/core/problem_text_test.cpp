#include "core/problem_text.hpp"

#include <gmock/gmock.h>

#include "support/random_values.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

// Caches are keyed by these texts, so they must never change.
TEST(ProblemText, CanonicalTextsStayAsTheyAre) {
  for (const char* text : {
           "n32c64h56w56_k64r3s3_pad1_fp16_nhwc",
           "n1c64h56w28_k64r3s1_pad1x0_stride2x1_dil2_g32_bf16_nchw_dgrad",
           "n2c3h224w224_k8r3s3_padend1_stride2_tf32_nhwc_bias+residual+relu6",
           "n2c3h9w9_k8r3s3_pad1_padend0x2_fp64_nhwc_wgrad",
           "n1c16d8h32w32_k16t1r3s3_pad0x1x1_stride1x2x2_fp32_nchw_silu",
           "n2c4h6w8_k6r1s1_fp16_nhwc_pre:affine+silu+up2hw_bias+leakyrelu0.1+residual+stats",
           "n2c4h6w8_k6r1s1_fp16_nhwc_residual_xof9_yof8_residualof7_const",
           "n2c4h6w8_k6r1s1_fp8_nhwc_out:bf16_tensorscale+scale+bias+silu+residual+outscale+stats",
           "n2c4h6w8_k6r1s1_int8_nhwc_outscale",
       }) {
    EXPECT_EQ(to_text(parse_problem(text).problem), text);
  }
}

TEST(ProblemText, FillsEachField) {
  const Problem expected{.n = 2,
                         .c = 12,
                         .k = 6,
                         .groups = 3,
                         .d = {20, 1, 0, 3, 1, 2},
                         .h = {30, 3, 1, 4, 2, 2},
                         .w = {40, 5, 2, 5, 3, 2},
                         .dtype = DataType::bf16,
                         .layout = Layout::nchw,
                         .epilogue = {.bias = true, .activation = Activation::gelu}};
  EXPECT_EQ(
      parse_problem("n2c12d20h30w40_k6t1r3s5_bias+gelu_nchw_bf16_g3_dil2_stride1x2x3_padend3x4x5_pad0x1x2").problem,
      expected);
}

TEST(ProblemText, SaysWhatEightBitsCannotHave) {
  for (const auto& [kind, cause] : {std::pair{"int8_dgrad", "only the forward pass"},
                                    {"fp8_nchw", "needs the layout nhwc"},
                                    {"fp8_pre:relu", "takes no prologue"},
                                    {"int8_out:fp8", "must be int8, fp16, bf16 or fp32"},
                                    {"int8_out:int4", "unknown output type 'int4'"},
                                    {"int8_stats", "statistics need an output_dtype"},
                                    {"bf16_out:fp32", "needs a layer in fp8 or int8, not bf16"},
                                    {"out:fp16", "needs a layer in fp8 or int8"},
                                    {"tensorscale", "need a layer in fp8 or int8"}}) {
    EXPECT_THAT(error_of([&] { parse_problem(std::string("n1c8h8w8_k8r3s3_") + kind); }), testing::HasSubstr(cause));
  }
  EXPECT_THAT(error_of([] { parse_problem("n1c131072h1w1_k1r1s1_int8"); }), testing::HasSubstr("only 131071"));
  EXPECT_EQ(to_text(parse_problem("n1c8h8w8_k8r3s3_int8_out:int8").problem), "n1c8h8w8_k8r3s3_int8_nhwc");
}

TEST(ProblemText, RoundTripsRandomProblems) {
  RandomValues random(3);
  for (int trial = 0; trial < 3000; ++trial) {
    const Problem problem = random.problem();
    const std::string text = to_text(problem);
    ASSERT_TRUE(looks_like_problem(text)) << text;
    ASSERT_EQ(parse_problem(text).problem, problem) << text;
  }
}

TEST(ProblemText, SaysWhichFieldsWereStated) {
  const auto open = parse_problem("n1c1h1w1_k1r1s1");
  EXPECT_FALSE(open.has_dtype || open.has_layout || open.has_pass);
  const auto stated = parse_problem("n1c1h1w1_k1r1s1_fp16_nhwc_fwd");
  EXPECT_TRUE(stated.has_dtype && stated.has_layout && stated.has_pass);
  EXPECT_EQ(open.problem, stated.problem);
}

TEST(ProblemText, ErrorsQuoteTheTextAndGiveTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string, const char*>>{
           {"n1c1h4_k1r1s1", "expected 'w'"},
           {"n1c1d4h4w4_k1r1s1", "expected 't'"},
           {"n1c1h4w4_k1r1s1pad1", "expected '_'"},
           {"n1c1h4w4_k1r1s1_pad1x1x1", "one number, or 2"},
           {"n1c1h4w4_k1r1s1_pad1_pad2", "given twice"},
           {"n1c1h4w4_k1r1s1_pad-1", "at least 0"},
           {"n1c1h4w4_k1r1s1_int4", "unknown part"},
           {"n1c1h4w4_k1r1s1_relu+bias", "unknown epilogue"},
           {"n1c1h4w4_k1r1s1_bias+bias", "unknown epilogue"},
           {"n99999999999999999999c1h4w4_k1r1s1", "64 bits"},
           {"n1c64h4w4_k64r1s1_g3", "groups (3) does not divide c (64)"},
       }) {
    const auto message = error_of([&] { parse_problem(text); });
    EXPECT_THAT(message, testing::StartsWith(text + ": "));
    EXPECT_THAT(message, testing::HasSubstr(cause));
  }
}

TEST(ProblemText, ADamagedTextIsRefusedOrIsAValidProblem) {
  constexpr std::string_view kLetters = "0123456789_x+-.:ndgp";
  RandomValues random(4);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string text = to_text(random.problem());
    const auto place = static_cast<std::size_t>(random.between(0, std::ssize(text) - 1));
    text.replace(place, static_cast<std::size_t>(random.between(0, 3)), static_cast<std::size_t>(random.between(0, 1)),
                 kLetters[static_cast<std::size_t>(random.between(0, std::ssize(kLetters) - 1))]);
    error_of([&] { EXPECT_EQ(find_defect(parse_problem(text).problem), std::nullopt) << text; });
  }
}

TEST(ProblemText, OtherWordsDoNotLookLikeProblems) {
  for (const char* text : {"", "n", "n1", "nc", "net.csv", "resnet50"}) EXPECT_FALSE(looks_like_problem(text)) << text;
}

}  // namespace
}  // namespace convtune
