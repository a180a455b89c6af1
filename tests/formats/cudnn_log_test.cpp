#include "formats/importers/cudnn_log.hpp"

#include "core/text.hpp"
#include "formats/helpers.hpp"

namespace convtune {
namespace {

/// Each line of `fields` is `name value`, `name` or `name =type`, after its indent.
std::string log_entry(const std::string& function, const std::string& fields) {
  std::string entry = "I! CuDNN (v91900 1) function " + function + "() called:\n";
  for (const auto line : split(fields, '\n')) {
    const auto space = line.find(' ', line.find_first_not_of(' '));
    const std::string rest(space == std::string_view::npos ? "=struct" : line.substr(space + 1));
    entry.append("i!     ").append(line.substr(0, space));
    entry += rest.starts_with('=') ? ": type" + rest + ":\n" : ": type=int; val=" + rest + ";\n";
  }
  return entry + "i! Time: 2026-01-01T00:00:00 (0d+0h+0m+0s since start)\ni! Process=1; Thread=1.\n\n";
}

std::string log_with(std::string text, const std::map<std::string, std::string>& changes) {
  for (const auto& [from, to] : changes) {
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
  }
  return text;
}

std::string graph_entry(const std::map<std::string, std::string>& changes = {}) {
  return log_entry("cudnnBackendExecute", log_with(R"(executionPlan
 operation =CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR
  xDesc
   type CUDNN_DATA_FLOAT (0)
   dimA [2,4,5,7]
   strideA [140,1,28,4]
  wDesc
   type CUDNN_DATA_FLOAT (0)
   dimA [6,2,3,1]
   strideA [6,1,2,999]
  convDesc
   mode CUDNN_CROSS_CORRELATION (1)
   upperPadA [2,0]
   lowerPadA [1,0]
   strideA [1,2]
   dilationA [2,1]
  yDesc
   type CUDNN_DATA_FLOAT (0)
   dimA [2,6,4,4]
   strideA [96,1,24,6]
 numericalNotes
  CUDNN_NUMERICAL_NOTE_TENSOR_CORE false)",
                                                   changes)) +
         log_entry("cudnnBackendExecuteInternal", "operation CONV_FORWARD") +
         log_entry("cudnnBackendExecute", "status CUDNN_STATUS_SUCCESS (0)");
}

std::string legacy_entry(const std::string& function, const std::map<std::string, std::string>& changes = {}) {
  return log_entry(function, log_with(R"(xDesc
 dataType CUDNN_DATA_FLOAT (0)
 dimA [1,2,3,4,5]
 strideA [120,60,20,5,1]
wDesc
 dataType CUDNN_DATA_FLOAT (0)
 dimA [7,2,1,2,3]
 format CUDNN_TENSOR_NCHW (0)
convDesc
 mode CUDNN_CROSS_CORRELATION (1)
 mathType CUDNN_FMA_MATH (3)
 padA [0,0,1]
 strideA [1,1,1]
 dilationA [1,1,1]
alpha2 1.000000
activationDesc
 mode CUDNN_ACTIVATION_RELU (1)
yDesc
 dataType CUDNN_DATA_FLOAT (0)
 dimA [1,7,3,3,5]
 strideA [315,45,15,5,1])",
                                      changes));
}

TEST(CudnnLog, ReadsEveryPassOfBothApis) {
  const std::string graph = "n2c4h5w7_k6r3s1_pad1x0_padend2x0_stride1x2_dil2x1_g2_";
  const std::string legacy = "n1c2d3h4w5_k7t1r2s3_pad0x0x1_";
  for (const auto& [log, text] : Cases{
           {graph_entry(), graph + "fp32_nhwc"},
           {graph_entry({{"false", "true"}}), graph + "tf32_nhwc"},
           {graph_entry({{"FORWARD", "BACKWARD_DATA"}, {"xDesc", "dxDesc"}, {"yDesc", "dyDesc"}, {"FLOAT", "HALF"}}),
            graph + "fp16_nhwc_dgrad"},
           {graph_entry({{"FORWARD", "BACKWARD_FILTER"}, {"wDesc", "dwDesc"}, {"yDesc", "dyDesc"}}),
            graph + "fp32_nhwc_wgrad"},
           {legacy_entry("cudnnConvolutionForward", {{"FMA", "DEFAULT"}}), legacy + "tf32_nchw"},
           {legacy_entry("cudnnConvolutionBackwardData", {{"xDesc", "dxDesc"}, {"yDesc", "dyDesc"}}),
            legacy + "fp32_nchw_dgrad"},
           {legacy_entry("cudnnConvolutionBackwardFilter", {{"wDesc", "dwDesc"}, {"yDesc", "dyDesc"}}),
            legacy + "fp32_nchw_wgrad"},
           {legacy_entry("cudnnConvolutionBiasActivationForward"), legacy + "fp32_nchw_bias+residual+relu"},
           {legacy_entry("cudnnConvolutionBiasActivationForward", {{"1.000000", "0.000000"}, {"RELU", "IDENTITY"}}),
            legacy + "fp32_nchw_bias"},
           {log_with(graph_entry(), {{"\n", "\r\n[rank0]: "}}), graph + "fp32_nhwc"},
           {log_with(graph_entry(), {{"I! ", "┌ Debug: "}, {"i! ", "│ "}}), graph + "fp32_nhwc"},
       }) {
    const Inputs inputs = read_contents(log);
    EXPECT_THAT(texts_of(inputs), ElementsAre(text));
    EXPECT_EQ(inputs.layers.at(0).count, 1);
    EXPECT_THAT(inputs.notes, IsEmpty());
  }
}

/// A step after the convolution, whose output has uid 1. The last step's output is stored.
struct LoggedStep {
  std::string mode;
  std::string addend_sizes;
  std::string settings;
  std::string factor = "1";
};

std::string fused_entry(const std::vector<LoggedStep>& steps) {
  const auto tensor = [](const std::string& name, const std::string& sizes, std::size_t uid, bool stored) {
    return "  " + name + "\n   type CUDNN_DATA_FLOAT (0)\n   dimA " + sizes + "\n   strideA [96,1,24,6]\n   uid " +
           std::to_string(uid) + "\n   isVirtual " + (stored ? "false\n" : "true\n");
  };
  std::string operations;
  for (std::size_t i = steps.size(); i > 0; --i) {  // in any order
    const LoggedStep& step = steps[i - 1];
    operations +=
        " operation =CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR\n  pwDesc\n   mode CUDNN_POINTWISE_" + step.mode;
    operations +=
        (step.settings.empty() ? "\n" : "\n   " + step.settings + "\n") + tensor("xDesc", "[2,6,4,4]", i, false);
    if (!step.addend_sizes.empty()) operations += tensor("bDesc", step.addend_sizes, 100 + i, true);
    operations += tensor("yDesc", "[2,6,4,4]", i + 1, i == steps.size()) + "  alpha2 " + step.factor + "\n";
  }
  return graph_entry({{" numericalNotes", "   uid 1\n   isVirtual true\n" + operations + " numericalNotes"}});
}

TEST(CudnnLog, AFusedGraphGivesAnEpilogueOrElseANote) {
  const LoggedStep bias{"ADD", "[1,6,1,1]"};
  const LoggedStep residual{"ADD", "[2,6,4,4]"};
  const LoggedStep relu{"RELU_FWD", "", "ReluUpperClip 1.79769e+308"};
  for (const auto& [log, epilogue] : Cases{
           {fused_entry({residual, bias, relu}), "bias+residual+relu"},
           {fused_entry({{"ADD", "[2,6,4,4]", "", "0"}, bias, {"IDENTITY"}}), "bias"},
           {fused_entry({{"RELU_FWD", "", "ReluUpperClip 6"}}), "relu6"},
           {fused_entry({bias, {"SWISH_FWD"}}), "bias+silu"},
           {fused_entry({{"GELU_FWD"}}), "gelu"},
           {fused_entry({{"RELU_FWD", "", "ReluLowerClipSlope 0.1"}}), "leakyrelu0.1"},
           {fused_entry({{"RELU_FWD", "", "ReluLowerClipSlope 0.1\n   ReluUpperClip 6"}}), "none"},
           {fused_entry({{"RELU_FWD", "", "ReluLowerClipSlope 100"}}), "none"},
           {fused_entry({{"RELU_FWD", "", "ReluUpperClip 20"}}), "none"},
           {fused_entry({{"GELU_APPROX_TANH_FWD"}}), "gelutanh"},
           {fused_entry({bias, {"SIGMOID_FWD"}}), "bias+sigmoid"},
           {fused_entry({{"TANH_FWD"}, residual}), "tanh+residual"},
           {fused_entry({residual, relu, residual}), "none"},
           {fused_entry({relu, bias}), "none"},
           {fused_entry({relu, relu}), "none"},
           {fused_entry({bias, bias}), "none"},
           {fused_entry({{"MUL", "[1,6,1,1]"}, relu}), "none"},
           {log_with(fused_entry({bias, relu}), {{"val=true", "val=false"}}), "none"},
       }) {
    const Inputs inputs = read_contents(log);
    EXPECT_EQ(to_text(inputs.layers.at(0).problem.epilogue), epilogue) << log;
    EXPECT_EQ(inputs.notes.size(), epilogue == "none" ? 1 : 0) << log;
  }
}

/// Gives the input and the filter one type, and the tensors of the output's sizes another.
std::string in_types(const std::string& log, const std::string& factors, const std::string& output) {
  const std::string sizes = ";\ni!        dimA: type=int; val=[2,6,4,4]";
  return log_with(log_with(log, {{"FLOAT (0)" + sizes, "OUTPUT" + sizes}}), {{"FLOAT", factors}, {"OUTPUT", output}});
}

TEST(CudnnLog, AnEightBitGraphHasScalesAndAnOutputType) {
  const LoggedStep one_value{"MUL", "[1,1,1,1]"};
  const LoggedStep per_channel{"MUL", "[1,6,1,1]"};
  const LoggedStep bias{"ADD", "[1,6,1,1]"};
  const LoggedStep relu{"RELU_FWD"};
  for (const auto& [log, ending] : Cases{
           {in_types(graph_entry(), "INT8", "INT8"), "_int8_nhwc"},
           {in_types(graph_entry(), "FP8_E4M3", "BFLOAT16"), "_fp8_nhwc_out:bf16"},
           {in_types(graph_entry({{"false", "true"}}), "INT8", "FLOAT"), "_int8_nhwc_out:fp32"},
           {in_types(fused_entry({one_value, one_value, one_value}), "FP8_E4M3", "FP8_E4M3"), "_fp8_nhwc_tensorscale"},
           {in_types(fused_entry({per_channel, one_value, bias, relu, one_value}), "INT8", "HALF"),
            "_int8_nhwc_out:fp16_tensorscale+scale+bias+relu+outscale"},
       }) {
    const Inputs inputs = read_contents(log);
    EXPECT_THAT(texts_of(inputs), ElementsAre(testing::EndsWith(ending))) << log;
    EXPECT_THAT(inputs.notes, IsEmpty());
  }
  for (const auto& steps : {std::vector{bias, per_channel}, std::vector{bias, one_value, relu}}) {
    const Inputs inputs = read_contents(in_types(fused_entry(steps), "INT8", "INT8"));
    EXPECT_THAT(texts_of(inputs), ElementsAre(testing::EndsWith("_int8_nhwc")));
    EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("took only the convolution")));
  }
  const Inputs sums = read_contents(in_types(graph_entry(), "INT8", "INT32"));
  EXPECT_THAT(texts_of(sums), ElementsAre(testing::EndsWith("_int8_nhwc_out:fp32")));
  EXPECT_THAT(sums.notes, ElementsAre(HasSubstr("took an int32 output as fp32")));
}

TEST(CudnnLog, AnEightBitGraphMayScaleItsResidualAndTakeItsLargestMagnitude) {
  const auto tensor = [](const std::string& name, const std::string& sizes, const std::string& uid) {
    return "\n  " + name + "\n   type CUDNN_DATA_FLOAT (0)\n   dimA " + sizes + "\n   strideA [96,1,24,6]\n   uid " +
           uid;
  };
  const std::string image = "[2,6,4,4]";
  const std::string pointwise = "\n operation =CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR\n  pwDesc\n   mode ";
  const std::string unstored = "\n   isVirtual true";
  const std::string operations =
      pointwise + "CUDNN_POINTWISE_MUL" + tensor("xDesc", image, "2") + tensor("bDesc", "[1,1,1,1]", "3") +
      tensor("yDesc", image, "4") + unstored + pointwise + "CUDNN_POINTWISE_ADD" + tensor("xDesc", image, "1") +
      unstored + tensor("bDesc", image, "4") + unstored + tensor("yDesc", image, "5") + "\n  alpha2 1" +
      "\n operation =CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR" + tensor("xDesc", image, "1");
  const std::string log = graph_entry({{" numericalNotes", "   uid 1" + unstored + operations + "\n numericalNotes"}});
  const Inputs inputs = read_contents(in_types(log, "FP8_E4M3", "FP8_E4M3"));
  EXPECT_THAT(texts_of(inputs), ElementsAre(testing::EndsWith("_fp8_nhwc_residual")));
  EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("left out a reduction")));
}

TEST(CudnnLog, TheFactorOfALegacyInt8CallIsItsScale) {
  const Inputs inputs = read_contents(
      legacy_entry("cudnnConvolutionBiasActivationForward", {{"FLOAT", "INT8"}, {"alpha2", "alpha1 0.25\nalpha2"}}));
  EXPECT_THAT(texts_of(inputs), ElementsAre(testing::EndsWith("_int8_nhwc_tensorscale+bias+residual+relu")));
  EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("took nchw as nhwc")));
}

TEST(CudnnLog, ADataGradientHasAnEpilogueToo) {
  const std::string tensor = "\n   type CUDNN_DATA_FLOAT (0)\n   dimA [2,4,5,7]\n   strideA [140,1,28,4]\n   uid ";
  const std::string log = graph_entry(
      {{"FORWARD", "BACKWARD_DATA"}, {"yDesc", "dyDesc"}, {"xDesc", "dxDesc\n   uid 1\n   isVirtual true"}});
  const std::string step = log_entry("",
                                     " operation =CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR\n  pwDesc\n"
                                     "   mode CUDNN_POINTWISE_TANH_FWD\n  xDesc" +
                                         tensor + "1\n  yDesc" + tensor + "2");
  const std::size_t first = step.find("i! ");
  const std::string notes = "i!      numericalNotes";
  EXPECT_THAT(
      texts_of(read_contents(log_with(log, {{notes, step.substr(first, step.find("i! Time") - first) + notes}}))),
      ElementsAre(testing::EndsWith("_fp32_nhwc_dgrad_tanh")));
}

TEST(CudnnLog, UnknownMarksAreNamed) {
  EXPECT_THAT(error_of_contents(log_with(graph_entry(), {{"I! ", "> "}, {"i! ", "> "}})),
              HasSubstr("a call whose lines lack cuDNN's marks"));
}

TEST(CudnnLog, ALegacyCallCountsOnceThoughItRunsAnEngine) {
  const std::string log = legacy_entry("cudnnConvolutionForward") + legacy_entry("cudnnBackendExecuteInternal") +
                          log_entry("cudnnConvolutionForward", "status CUDNN_STATUS_SUCCESS (0)");
  EXPECT_THAT(read_contents(log).layers, ElementsAre(testing::Field(&Layer::count, 1)));
}

TEST(CudnnLog, CountsCallsHoweverTheLogIsCutIntoPieces) {
  const std::string log = graph_entry() + std::string(5000, 'x') + "\n" + graph_entry() +
                          legacy_entry("cudnnGetConvolutionForwardWorkspaceSize") + graph_entry();
  for (const std::size_t piece : {1UL, 7UL, 4096UL}) {
    CudnnLogReader reader("log");
    for (std::size_t at = 0; at < log.size(); at += piece) reader.feed(std::string_view(log).substr(at, piece));
    std::vector<std::string> notes;
    EXPECT_THAT(reader.finish(notes), ElementsAre(testing::Field(&StatedLayer::count, 3)));
  }
}

TEST(CudnnLog, ReadsOnPastTheFirstBlockOfAFile) {
  const std::string output = std::string(1'100'000, 'x') + "\n";
  EXPECT_EQ(read_contents(graph_entry() + output + graph_entry()).layers.at(0).count, 2);
}

TEST(CudnnLog, NamesWhatItCannotDescribe) {
  for (const auto& [log, note] : Cases{
           {graph_entry({{"FLOAT", "UINT8"}}), "the data type 'CUDNN_DATA_UINT8'"},
           {graph_entry({{"FLOAT", "FP8_E5M2"}}), "the data type 'CUDNN_DATA_FP8_E5M2'"},
           {graph_entry({{"FLOAT (0)", "INT8 (3)\n   vectCount 32"}}), "vectorised tensors"},
           {legacy_entry("cudnnConvolutionForward", {{"FLOAT", "INT8x4"}}), "vectorised tensors"},
           {legacy_entry("cudnnConvolutionForward", {{"FLOAT", "INT8"}, {"_NCHW", "_NCHW_VECT_C"}}),
            "vectorised tensors"},
           {graph_entry({{"FLOAT (0)\n   dimA [2,4", "INT8 (3)\n   dimA [2,4"}}), "mixed data types"},
           {graph_entry({{"FLOAT (0)\n   dimA [2,6", "INT8 (3)\n   dimA [2,6"}}), "mixed data types"},
           {graph_entry(
                {{"FORWARD", "BACKWARD_DATA"}, {"xDesc", "dxDesc"}, {"yDesc", "dyDesc"}, {"FLOAT", "FP8_E4M3"}}),
            "a gradient in 8 bits"},
           {graph_entry({{"CROSS_CORRELATION", "CONVOLUTION"}}), "a flipped filter"},
           {graph_entry({{"[140,", "[280,"}}), "strided tensors"},
           {graph_entry({{"[140,1,28,4]", "[140,35,7,1]"}}), "mixed layouts"},
           {graph_entry({{"[1,0]", "[-1,0]"}}), "negative padding"},
           {graph_entry({{"[6,2,3,1]", "[6,0,3,1]"}}), "does not fit the input's channels"},
           {graph_entry({{"[2,4,5,7]", "[2,4,9223372036854775807,7]"}}), "an impossible shape"},
           {graph_entry({{"[2,6,4,4]", "[2,6,4,5]"}}), "an output whose size"},
           {graph_entry({{" numericalNotes", " operation =CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR"}}), "fused"},
           {log_entry("cudnnBackendExecute", "executionPlan"), "a graph that the log does not describe"},
           {graph_entry().substr(0, 300), "cut short"},
       }) {
    EXPECT_THAT(read_contents(legacy_entry("cudnnConvolutionForward") + log).notes,
                ElementsAre(testing::AllOf(HasSubstr(note), HasSubstr("(once, at line 26)"))));
  }
}

TEST(CudnnLog, ALogWithNoConvolutionSaysWhy) {
  EXPECT_THAT(error_of_contents(log_entry("cudnnCreate", "handle")), HasSubstr("may have bypassed cuDNN"));
  EXPECT_THAT(error_of_contents(graph_entry({{"FLOAT", "UINT8"}})), testing::EndsWith("INT8' (once, at line 1)"));
}

TEST(CudnnLog, AMalformedCallIsAnErrorOrIfAskedANote) {
  const std::string log = graph_entry({{"[2,4,5,7]", "[2,4,five,7]"}}) + graph_entry();
  EXPECT_THAT(error_of_contents(log), HasSubstr("in:1: dimA of xDesc at line 6 is '[2,4,five,7]', not a list of"));
  EXPECT_THAT(error_of_contents(graph_entry({{"dilationA", "other"}})), HasSubstr("in:1: convDesc lacks dilationA"));
  EXPECT_THAT(error_of_contents(graph_entry({{"[1,2]", "[1]"}})), HasSubstr("not a list of 2"));

  CudnnLogReader reader("log", CudnnLogReader::OnDamage::skip);
  reader.feed(log);
  std::vector<std::string> notes;
  EXPECT_EQ(reader.finish(notes).size(), 1);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("skipped a call: log:1: dimA")));
}

}  // namespace
}  // namespace convtune
