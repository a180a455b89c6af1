#include "formats/helpers.hpp"

namespace convtune {
namespace {

/// In channels-last order, with two groups.
const std::string kX = "f16[2,9,8,4]{3,2,1,0}";
const std::string kW = "f16[6,3,1,2]{3,2,1,0}";
const std::string kY = "f16[2,4,8,6]{3,2,1,0}";
const std::string kProblem = "n2c4h9w8_k6r3s1_pad1x0_padend2x0_stride2x1_dil2x1_g2_fp16_nhwc";

std::string hlo_call(const std::string& name, const std::string& result, const std::string& operands) {
  return "  %call.1 = (" + result + ", u8[0]{0}) custom-call(" + operands +
         "), window={size=3x1 stride=2x1 pad=1_2x0_0 rhs_dilate=2x1}, dim_labels=b01f_o01i->b01f, "
         "feature_group_count=2, custom_call_target=\"__cudnn$conv" +
         name + "\"";
}

std::string forward_with(const std::string& from, const std::string& to) {
  std::string call = hlo_call("Forward", kY, kX + " %x, " + kW + " %w");
  return call.replace(call.find(from), from.size(), to);
}

std::string fused_call(const std::string& side_input, const std::string& settings) {
  return hlo_call("BiasActivationForward", kY, kX + ", " + kW + ", f16[6]{0}" + side_input) +
         ", backend_config=" + settings;
}

TEST(Hlo, ReadsEveryPassInDumpsAndLogs) {
  const Cases cases{
      {forward_with("", ""), kProblem},
      {forward_with("  %call.1 = ", "E0000 alarm.cc:73] (slow) Trying eng0{k2=1} for conv "), kProblem},
      {"HloModule m\n  %x = " + kX + " parameter(0)\n  ROOT w.2 = " + kW + " fusion(%x)\n" +
           hlo_call("Forward", kY, "%x, w.2"),
       kProblem},
      {forward_with(kW, "f16[6,3,1,2]"), kProblem},
      {forward_with("window=", R"(metadata={op_name="a\"}[\n feature_group_count=1\n window={size=9}]"}, window=)"),
       kProblem},
      {hlo_call("Forward", "f32[2,4,8,6]", "s8[2,9,8,4], s8[6,3,1,2]"),
       "n2c4h9w8_k6r3s1_pad1x0_padend2x0_stride2x1_dil2x1_g2_int8_nhwc_out:fp32"},
      {hlo_call("BackwardInput", kX, kY + ", " + kW), kProblem + "_dgrad"},
      {hlo_call("BackwardFilter", kW, kX + ", " + kY), kProblem + "_wgrad"},
      {fused_call(", " + kY, R"({"c":{"activation_mode":"kRelu","side_input_scale":1}})"),
       kProblem + "_bias+residual+relu"},
      {fused_call("", R"({"activation_mode":"kLeakyRelu","leakyrelu_alpha":0.2})"), kProblem + "_bias+leakyrelu0.2"},
      {fused_call("", R"("{\"activation_mode\":\"0\"}")"), kProblem + "_bias"},
      {fused_call("", R"({"conv_result_scale":1,"side_input_scale":0})"), kProblem + "_bias"},
      {"(f64[2,6,7]{2,1,0}, u8[0]{0}) custom-call(f64[2,4,9]{2,1,0}, f64[3,4,6]{0,1,2}), window={size=3}, "
       "dim_labels=bf0_0io->bf0, custom_call_target=\"__cudnn$convForward\"",
       "n2c4h1w9_k6r1s3_fp64_nchw"},
  };
  for (const auto& [text, problem] : cases) {
    const Inputs inputs = read_contents(text);
    EXPECT_THAT(texts_of(inputs), ElementsAre(problem)) << text;
    EXPECT_THAT(inputs.notes, IsEmpty());
  }
}

TEST(Hlo, SaysThatItIgnoresAFactor) {
  for (const char* settings : {R"({"conv_result_scale":0.5})", R"({"conv_result_scale":1,"side_input_scale":2})"})
    EXPECT_THAT(read_contents(fused_call(", " + kY, settings)).notes, ElementsAre(HasSubstr("ignored a factor")));
}

TEST(Hlo, NamesWhatItCannotRead) {
  for (const auto& [text, cause] : Cases{
           {"HloModule m\n", "after XLA has optimised it for a GPU"},
           {forward_with("f16[2,9", "u8[2,9"), "the data type 'u8'"},
           {forward_with("f16[2,4", "f32[2,4"), "mixed data types"},
           {forward_with("[6,3,1,2]{3,2,1,0}", "[6,3,1,2]{2,1,3,0}"), "the layout 'b01f_oi01->b01f'"},
           {forward_with("rhs_dilate", "lhs_dilate"), "a dilated input"},
           {forward_with("pad=", "rhs_reversal=1x0 pad="), "a flipped filter"},
           {forward_with("1_2x", "-1_4x"), "negative padding"},
           {forward_with("1_2x", "1_4x"), "an output whose size does not follow"},
           {forward_with("count=2", "count=1"), "do not fit together"},
           {forward_with("Forward", "ForwardGraph"), "the call 'convForwardGraph'"},
           {forward_with(", custom_call_target", ",\ncustom_call_target"), "not on one line (once, at line 2)"},
           {fused_call("", R"({"activation_mode":"kElu"})"), "the activation 'kElu'"},
           {forward_with("Forward", "BiasActivationForward"), "without its whole backend_config"},
           {fused_call("", R"({"c":{"conv_result_scale":1,"activa)"), "without its whole backend_config"},
           {fused_call("", "{...}"), "without its whole backend_config"},
           {forward_with(kX + " %x", "%x"), "in:1: no earlier line gives the shape of '%x'"},
           {forward_with("stride=2x1", "stride=2"), "in:1: the window"},
           {forward_with("stride=2x1", "stride=0x1"), "in:1: stride_h (0) must be at least 1"},
           {forward_with("b01f_", "b0f_"), "does not fit the dim_labels 'b0f'"},
           {forward_with("[6,3,1,2]{3,2,1,0}", "[6,3,1,2]{2,1,0}"), "does not fit the dim_labels 'o01i'"},
       }) {
    EXPECT_THAT(error_of_contents(text), HasSubstr(cause)) << text;
  }
}

}  // namespace
}  // namespace convtune
