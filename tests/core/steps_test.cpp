#include "core/steps.hpp"

#include <gmock/gmock.h>

#include "core/problem_text.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

using testing::HasSubstr;

TEST(Steps, ATextFillsEachField) {
  EXPECT_EQ(parse_prologue("imageaffine+leakyrelu-0.5+up2dw"),
            (Prologue{Per::image, Activation::leakyrelu, -0.5, {true, false, true}}));
  EXPECT_EQ(parse_epilogue("scale+bias+silu+residual+stats"), (Epilogue{.bias = true,
                                                                        .residual = true,
                                                                        .activation = Activation::silu,
                                                                        .residual_last = true,
                                                                        .scale = true,
                                                                        .statistics = Per::channel}));
  EXPECT_EQ(parse_epilogue("residual+gelutanh"), (Epilogue{.residual = true, .activation = Activation::gelutanh}));
}

// Caches are keyed by these texts.
TEST(Steps, EachHasOneCanonicalText) {
  for (const auto& [given, canonical] : {std::pair{"leakyrelu", "leakyrelu0.01"},
                                         {"leakyrelu.10", "leakyrelu0.1"},
                                         {"leakyrelu-0", "leakyrelu0"},
                                         {"leakyrelu0.00001", "leakyrelu1e-05"},
                                         {"leakyrelu16.0", "leakyrelu16"},
                                         {"none", "none"}}) {
    EXPECT_EQ(to_text(parse_epilogue(given)), canonical);
    EXPECT_EQ(to_text(parse_prologue(given)), canonical);
    EXPECT_EQ(parse_epilogue(canonical), parse_epilogue(given));
  }
}

TEST(Steps, AMalformedTextIsQuotedWithTheChoices) {
  for (const std::string text : {"", "+", "relu+", "none+relu", "relu+relu", "relu0.1", "leakyrelu0,1", "mish"}) {
    EXPECT_THAT(error_of([&] { parse_epilogue(text); }), HasSubstr("unknown epilogue '" + text + "'"));
    EXPECT_THAT(error_of([&] { parse_prologue(text); }), HasSubstr("unknown prologue '" + text + "'"));
  }
  for (const char* text : {"bias+scale", "residual+relu+residual", "stats+relu", "stats+imagestats", "affine"})
    EXPECT_THAT(error_of([&] { parse_epilogue(text); }), HasSubstr("hardswish")) << text;
  for (const char* text : {"up2", "up2wh", "up3hw", "up2hw+silu", "affine+imageaffine", "bias"})
    EXPECT_THAT(error_of([&] { parse_prologue(text); }), HasSubstr("up2hw")) << text;
  for (const char* text : {"leakyrelu17", "leakyrelunan", "leakyrelu-inf"})
    EXPECT_THAT(error_of([&] { parse_epilogue(text); }), HasSubstr("must lie between -16 and 16")) << text;
}

TEST(Steps, ThoseThatAProblemCannotHaveAreRefused) {
  for (const auto& [parts, cause] : {std::pair{"wgrad_bias", "not to wgrad"},
                                     {"wgrad_pre:relu", "not to wgrad"},
                                     {"wgrad_const", "no constant filter"},
                                     {"dgrad_pre:up2h", "belongs to the forward pass"},
                                     {"pre:up2w", "w (5) must be even"},
                                     {"xof3", "x_channels (3) must be more than x's own 4"},
                                     {"residualof9", "the epilogue has no residual"},
                                     {"dgrad_residual_residualof3", "residual's own 4"},
                                     {"pre:relu_pre:silu", "the prologue is given twice"}}) {
    EXPECT_THAT(error_of([&] { parse_problem(std::string("n1c4h4w5_k2r1s1_") + parts); }), HasSubstr(cause));
  }
}

TEST(Steps, ASliceOfEveryChannelIsNoSlice) {
  EXPECT_EQ(to_text(parse_problem("n1c4h4w5_k2r1s1_residual_xof4_yof2_residualof2").problem),
            "n1c4h4w5_k2r1s1_fp16_nhwc_residual");
}

TEST(Steps, TheFirstFormatsHoldOnlyTheFirstEpilogues) {
  const auto is_first = [](const char* parts) {
    return is_in_first_formats(parse_problem(std::string("n1c4h4w4_k2r1s1_") + parts).problem);
  };
  for (const char* parts : {"none", "dgrad", "wgrad", "bias+residual+gelu", "relu6"})
    EXPECT_TRUE(is_first(parts)) << parts;
  for (const char* parts :
       {"dgrad_bias", "relu+residual", "tanh", "leakyrelu", "scale", "stats", "pre:relu", "xof5", "yof3", "const"}) {
    EXPECT_FALSE(is_first(parts)) << parts;
  }
}

}  // namespace
}  // namespace convtune
