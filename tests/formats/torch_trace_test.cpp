#include <nlohmann/json.hpp>

#include "formats/helpers.hpp"

namespace convtune {
namespace {

using nlohmann::json;

/// With the keys and the spellings of PyTorch's profiler. The tensors come first among an operator's arguments.
json traced(const std::string& name, const json& sizes, const std::vector<std::string>& settings) {
  json arguments{{"Concrete Inputs", {"", "", ""}}, {"Input Dims", sizes}};
  arguments["Input type"] = std::vector<std::string>(3, "c10::Half");
  for (const std::string& setting : settings) arguments["Concrete Inputs"].push_back(setting);
  for (const json& tensor : sizes) {
    std::vector<int> strides(tensor.size(), 1);
    for (std::size_t i = strides.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * tensor[i - 1].get<int>();
    arguments["Input Strides"].push_back(strides);
  }
  return {{"name", "aten::" + name}, {"tid", 7}, {"ts", 100.0}, {"dur", 10.0}, {"args", arguments}};
}

json plain_call(const std::string& name = "convolution") {
  return traced(name, {{2, 4, 9, 8}, {6, 2, 3, 1}}, {"[2, 1]", "[1, 0]", "[1]", "False", "[0, 0]", "2"});
}

json changed(json event, const std::string& pointer, const json& value) {
  event[json::json_pointer(pointer)] = value;
  return event;
}

std::string trace_of(const std::vector<json>& events) { return json{{"traceEvents", events}}.dump(1); }

TEST(TorchTrace, ReadsEachKindOfCall) {
  const std::string plain = "n2c4h9w8_k6r3s1_pad1x0_stride2x1_g2_";
  const json channels_last = changed(plain_call(), "/args/Input Strides/0", {288, 1, 32, 4});
  const json one_channel =
      traced("convolution", {{2, 1, 9, 8}, {6, 1, 1, 1}}, {"[1]", "[0]", "[1]", "False", "[0]", "1"});
  for (const auto& [trace, text] : Cases{
           {trace_of({plain_call()}), plain + "fp16_nchw"},
           {trace_of({channels_last}), plain + "fp16_nhwc"},
           {trace_of({changed(plain_call(), "/args/Input Strides/1", {6, 1, 2, 2})}), plain + "fp16_nhwc"},
           {trace_of({changed(one_channel, "/args/Input Strides/0", {72, 1, 8, 1})}), "n2c1h9w8_k6r1s1_fp16_nhwc"},
           {trace_of({one_channel}), "n2c1h9w8_k6r1s1_fp16_nchw"},
           {trace_of({changed(plain_call(), "/args/Input type/1", "c10::BFloat16")}), plain + "bf16_nchw"},
           {trace_of({traced("convolution", {{2, 4, 1, 1}, {6, 4, 1, 1}}, {"[1]", "[0]", "[1]", "False", "[0]", "1"})}),
            "n2c4h1w1_k6r1s1_fp16_nchw"},
           {trace_of({traced("convolution", {{2, 6, 10}, {6, 2, 4}}, {"[2]", "[1]", "[1]", "True", "[1]", "2"})}),
            "n2c4h1w21_k6r1s4_pad0x1_stride1x2_g2_fp16_nchw_dgrad"},
       }) {
    const Inputs inputs = read_contents(trace);
    EXPECT_THAT(texts_of(inputs), ElementsAre(text));
    EXPECT_THAT(inputs.notes, IsEmpty());
  }
}

TEST(TorchTrace, ABackwardCallGivesTheGradientsThatItComputes) {
  const auto passes = [](const char* transposed, const char* mask) {
    const json call = traced("convolution_backward", {{1, 2, 8}, {1, 2, 8}, {2, 2, 1}},
                             {"[2]", "[1]", "[0]", "[1]", transposed, "[0]", "1", mask});
    std::string text;
    for (const Layer& layer : read_contents(trace_of({call})).layers) text.append(name_of(layer.problem.pass)) += ' ';
    return text;
  };
  EXPECT_EQ(passes("False", "[True, True, True]"), "dgrad wgrad ");
  EXPECT_EQ(passes("False", "[False, True, True]"), "wgrad ");
  EXPECT_EQ(passes("True", "[True, False, False]"), "fwd ");
}

TEST(TorchTrace, ACallCountsOnceThoughItShowsAsSeveralOperators) {
  const json inner = changed(plain_call("_convolution"), "/ts", 101);
  std::vector events{plain_call("conv2d"), plain_call(), inner, plain_call("cudnn_convolution")};
  // They carry the trace over the end of its first block.
  events.insert(events.end(), 5, json{{"name", std::string(250'000, 'x')}});
  EXPECT_EQ(read_contents(trace_of(events)).layers.at(0).count, 1);
  events.insert(events.end(), {changed(inner, "/tid", 8), changed(inner, "/ts", 111)});
  EXPECT_EQ(read_contents(trace_of(events)).layers.at(0).count, 3);
}

TEST(TorchTrace, WhatTheCompilerTracesDoesNotCount) {
  const json compiling{{"name", "compile_fx_inner (dynamo_timed)"}, {"tid", 7}, {"ts", 90}, {"dur", 100}};
  const std::string trace = trace_of({compiling, plain_call(), changed(plain_call(), "/ts", 200)});
  EXPECT_EQ(read_contents(trace).layers.at(0).count, 1);
}

/// PyTorch 2.11 on a CPU: a layer and its backward call under FlopCounterMode, one under vmap over 3 batches, two whose
/// channels-last filters have one channel a group, and a transposed one that is called twice.
TEST(TorchTrace, ReadsARealTrace) {
  std::vector<std::string> calls;
  for (const Layer& layer : read_inputs({.inputs = {"tests/formats/pytorch_2_11.json.gz"}}).layers)
    calls.push_back(std::to_string(layer.count) + " " + to_text(layer.problem));
  EXPECT_THAT(calls, ElementsAre("1 n2c4h8w8_k6r3s3_fp32_nchw", "1 n2c4h8w8_k6r3s3_fp32_nchw_dgrad",
                                 "1 n2c4h8w8_k6r3s3_fp32_nchw_wgrad", "1 n6c3h8w8_k5r1s1_fp32_nchw",
                                 "1 n2c1h8w8_k6r3s3_fp32_nhwc", "1 n2c8h8w8_k8r3s3_g8_fp32_nhwc",
                                 "2 n2c6h1w32_k4r1s4_pad0x1_stride1x2_fp32_nchw_dgrad"));
}

TEST(TorchTrace, OnlyFloatIsLeftToTheFlag) {
  const json later = changed(plain_call(), "/ts", 200);
  const std::string trace = trace_of({plain_call(), changed(later, "/args/Input type/1", "float")});
  EXPECT_EQ(read_contents(trace).layers.at(1).problem.dtype, DataType::fp32);
  const Inputs inputs = read_contents(trace, {.dtypes = "tf32"});
  EXPECT_THAT(texts_of(inputs), ElementsAre(HasSubstr("fp16"), HasSubstr("tf32")));
}

TEST(TorchTrace, SaysWhyItHasNothingToRead) {
  const std::string whole = trace_of({plain_call()});
  for (const auto& [trace, cause] : Cases{
           {trace_of({}), "it has no aten::convolution"},
           {trace_of({changed(plain_call(), "/args", json::object())}), "profile with record_shapes=True"},
           {trace_of({changed(plain_call(), "/args/Input type/1", "c10::complex<float>")}), "the data type"},
           {trace_of({changed(plain_call(), "/args/Input Dims/0/0", 0)}), "n (0) must be at least 1"},
           {trace_of({changed(plain_call(), "/args/Input Dims/0/1", 5)}), "does not fit the input's channels"},
           {trace_of({changed(plain_call(), "/args/Input Dims/0", "x")}), "'aten::convolution' has malformed"},
           {trace_of({plain_call("cudnn_convolution_relu")}), "the operator aten::cudnn_convolution_relu"},
           {whole.substr(0, whole.find("Concrete")), "in:5: the trace is cut short"},
       }) {
    EXPECT_THAT(error_of_contents(trace), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace convtune
