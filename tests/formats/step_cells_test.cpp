#include "formats/problems/step_cells.hpp"

#include "formats/helpers.hpp"

namespace convtune {
namespace {

TEST(StepCells, TakeStepsAsPeopleTypeThem) {
  for (const auto& [cell, steps] : Cases{{"", "none"},
                                         {"None", "none"},
                                         {"Bias + ReLU6", "bias+relu6"},
                                         {"LeakyReLU(0.1)", "leakyrelu0.1"},
                                         {"leaky_relu", "leakyrelu0.01"},
                                         {"LeakyReLU()", "leakyrelu0.01"},
                                         {"leaky-relu 0.2 + residual", "leakyrelu0.2+residual"},
                                         {"leaky_relu_0.2", "leakyrelu0.2"},
                                         {"leakyrelu-0.5", "leakyrelu-0.5"},
                                         {"leakyrelu0,25", "leakyrelu0.25"},
                                         {"LeakyReLU(0,100)", "leakyrelu0.1"},
                                         {"LeakyReLU(negative_slope=0.2, inplace=True)", "leakyrelu0.2"},
                                         {"ReLU(inplace=True)", "relu"},
                                         {"gelu_tanh", "gelutanh"},
                                         {"GELU(approximate='tanh')", "gelutanh"},
                                         {"GELU(approximate='none')", "gelu"},
                                         {"swish", "silu"},
                                         {"hard_swish+image_stats", "hardswish+imagestats"}}) {
    EXPECT_EQ(to_text(read_epilogue(cell)), steps) << cell;
  }
  EXPECT_EQ(to_text(read_prologue("pre:Image Affine + Swish + up2_hw")), "imageaffine+silu+up2hw");
}

TEST(StepCells, RefuseWhatTheyCouldMisread) {
  for (const auto& [cell, cause] : Cases{{"leakyrelu1,000", "the slope of leakyrelu ('1,000') is ambiguous"},
                                         {"leakyrelu0_1", "('0_1') is not a number"},
                                         {"leakyrelu 0 1", "is not a number"},
                                         {"LeakyReLU(0.1, True)", "is not a number"},
                                         {"leakyrelu(nan)", "must lie between"},
                                         {"hardsigmoid(0.2)", "unknown epilogue"},
                                         {"bias+", "unknown epilogue"},
                                         {"mish", "unknown epilogue 'mish'"}}) {
    EXPECT_THAT(error_of([&] { read_epilogue(cell); }), HasSubstr(cause));
  }
}

TEST(StepCells, AColumnAKeyAFlagAndATextMeanTheSame) {
  const std::string text = "n1c4h8w8_k6r1s1_fp16_nhwc_pre:silu_leakyrelu0.1+residual_xof9_residualof7_const";
  const std::vector<Inputs> all{
      read_inputs({.inputs = {text}}), read_contents(text + "\n"),
      read_contents("n;c;h;w;k;r;s;Prologue;Epilogue;X Channels;y_channels;residual_channels;Constant Filter\n"
                    "1;4;8;8;6;1;1;SiLU;LeakyReLU(0,1) + residual;9;6;7;TRUE\n"),
      read_contents("c = 4\nh = 8\nk = 6\nr = 1\nprologue = 'swish'\nepilogue = 'leaky_relu(0,1)+residual'\n"
                    "x_channels = 9\ny_channels = 0\nresidual_channels = 7\nconstant_filter = true\n"),
      read_inputs({.shape = {{"c", "4"},
                             {"h", "8"},
                             {"k", "6"},
                             {"r", "1"},
                             {"prologue", "pre:silu"},
                             {"epilogue", "leakyrelu0.1+residual"},
                             {"x_channels", "9"},
                             {"residual_channels", "7"},
                             {"constant_filter", "yes"}}})};
  for (const Inputs& inputs : all) {
    EXPECT_THAT(texts_of(inputs), ElementsAre(text));
    EXPECT_THAT(inputs.notes, IsEmpty());
  }
}

TEST(StepCells, ADecimalCommaInAListIsRefused) {
  EXPECT_THAT(error_of_request({.shape = {{"epilogue", "leakyrelu0,1"}}}), HasSubstr("a slope with a decimal point"));
}

}  // namespace
}  // namespace convtune
