#include "formats/helpers.hpp"
#include "formats/problems/suites.hpp"

namespace convtune {
namespace {

TEST(Inputs, EverySuiteFileIsBuiltIn) {
  for (const auto& file : std::filesystem::directory_iterator("configs/suites")) {
    const auto layers = read_inputs({.inputs = {file.path()}}).layers;
    EXPECT_EQ(read_inputs({.inputs = {file.path().stem()}}).layers, layers) << file;
    EXPECT_EQ(read_inputs({.inputs = {file.path().filename()}}).layers, layers) << file;
  }
  EXPECT_EQ(read_inputs({.inputs = {"core"}}).layers.size(), 112);  // though a folder of that name is here
  EXPECT_EQ(find_suite("resnet50").value().name, "resnet50_n32");
  EXPECT_THAT(texts_of(read_inputs({.inputs = {"lenet"}})),
              ElementsAre("n1c1h28w28_k20r5s5_fp16_nhwc", "n1c20h12w12_k50r5s5_fp16_nhwc"));
}

TEST(Inputs, FlagsFillOnlyWhatIsOpenButBatchOverrides) {
  const Inputs inputs = read_contents("name,n,c,h,w,k,r,s,dtype\na,4,1,1,1,1,1,1,fp64\n,4,2,1,1,1,1,1,\n",
                                      {.dtypes = "bf16,float32,fp32", .passes = "wgrad", .batches = "8"});
  EXPECT_THAT(texts_of(inputs), ElementsAre("n8c1h1w1_k1r1s1_fp64_nhwc_wgrad", "n8c2h1w1_k1r1s1_bf16_nhwc_wgrad",
                                            "n8c2h1w1_k1r1s1_fp32_nhwc_wgrad"));
  EXPECT_EQ(inputs.layers[0].name, "a");
  EXPECT_EQ(inputs.layers[2].name, "n8c2h1w1_k1r1s1_fp32_nhwc_wgrad");
  EXPECT_THAT(inputs.notes, IsEmpty());
}

TEST(Inputs, ANameSurvivesAListUnlessItIsTheProblemsText) {
  const Inputs inputs = read_contents("name,n,c,h,w,k,r,s\na,1,2,1,1,1,1,1\nn1c1h1w1_k1r1s1_fp16_nhwc,1,1,1,1,1,1,1\n",
                                      {.batches = "2:4:x2"});
  ASSERT_EQ(inputs.layers.size(), 4);
  EXPECT_EQ(inputs.layers[1].name, "a");
  EXPECT_EQ(inputs.layers[3].name, "n4c1h1w1_k1r1s1_fp16_nhwc");
}

TEST(Inputs, RepeatsMergeAndAddTheirCounts) {
  const Inputs inputs = read_contents("name,count,n,c,h,w,k,r,s\nother,5,1,1,28,28,20,5,5\n",
                                      {.inputs = {"lenet", "n1c1h28w28_k20r5s5"}});
  ASSERT_EQ(inputs.layers.size(), 2);
  EXPECT_EQ(inputs.layers[0].name, "lenet.conv1");
  EXPECT_EQ(inputs.layers[0].count, 7);
  EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("merged 2 repeated problems")));
}

TEST(Inputs, SaysWhenAFlagHadNoEffectOrSkippedSomething) {
  EXPECT_THAT(read_inputs({.inputs = {"n1c1h1w1_k1r1s1_fp32_relu"}, .dtypes = "fp16", .passes = "fwd,wgrad"}).notes,
              ElementsAre(HasSubstr("skipped 1 impossible combination"), HasSubstr("--dtype changed nothing")));
  EXPECT_THAT(error_of_request({.inputs = {"n1c1h1w1_k1r1s1_relu"}, .passes = "wgrad"}), HasSubstr("forward pass"));
}

TEST(Inputs, TheFlagsThatMadeALayerImpossibleAreNamed) {
  const std::string plain = "n1c1h1w1_k1r1s1";
  EXPECT_THAT(read_inputs({.inputs = {plain}, .dtypes = "fp16,fp8", .layouts = "nchw", .batches = "2"}).notes,
              ElementsAre(testing::StartsWith("--dtype or --layout: skipped 1 impossible combination: n2")));
  EXPECT_THAT(error_of_request({.inputs = {plain + "_int8"}, .layouts = "nchw"}), HasSubstr("a layer with --layout: "));
  EXPECT_THAT(error_of_request({.inputs = {plain + "_pre:silu"}, .dtypes = "int8", .layouts = "nhwc"}),
              HasSubstr("a layer with --dtype: "));
  EXPECT_THAT(error_of_request({.inputs = {plain}, .dtypes = "fp8", .passes = "dgrad"}),
              HasSubstr("a layer with --dtype or --pass: "));
}

TEST(Inputs, AnOutputTypeWaitsForTheFlagThatGivesTheLayers) {
  const std::string file = "name,n,c,h,w,k,r,s,output_dtype\na,1,1,1,1,1,1,1,half\n";
  EXPECT_THAT(texts_of(read_contents(file, {.dtypes = "fp16,int8"})),
              ElementsAre("n1c1h1w1_k1r1s1_fp16_nhwc", "n1c1h1w1_k1r1s1_int8_nhwc_out:fp16"));
  EXPECT_THAT(error_of_contents("name,n,c,h,w,k,r,s,output_dtype\na,1,1,1,1,1,1,1,bf16\n"),
              HasSubstr("'a': n1c1h1w1_k1r1s1_fp16_nhwc_out:bf16: an output type of its own needs"));
}

TEST(Inputs, AnOutputTypeIsFoundUnderItsUsualHeadings) {
  for (const std::string heading : {"y_dtype", "dtype_out", "out_dtype"}) {
    EXPECT_THAT(texts_of(read_contents("n,c,h,w,k,r,s,dtype," + heading + "\n1,1,1,1,1,1,1,int8,fp16\n")),
                ElementsAre("n1c1h1w1_k1r1s1_int8_nhwc_out:fp16"));
  }
}

TEST(Inputs, ATextWaitsForTheFlagThatGivesItsType) {
  const std::string text = "n1c1h1w1_k1r1s1_out:bf16_tensorscale";
  const std::string typed = "n1c1h1w1_k1r1s1_fp8_nhwc_out:bf16_tensorscale";
  EXPECT_THAT(texts_of(read_inputs({.inputs = {text}, .dtypes = "fp8"})), ElementsAre(typed));
  EXPECT_THAT(texts_of(read_contents(text + "\n", {.dtypes = "fp16,fp8"})), ElementsAre(typed));
  EXPECT_THAT(error_of_request({.inputs = {text}}), HasSubstr("fp8 or int8"));
  EXPECT_THAT(error_of([&] { parse_problem(text); }), HasSubstr("fp8 or int8"));
}

TEST(Inputs, ASweepSkipsWhatAFlagMakesImpossible) {
  const std::string sweep = "c = 1\nh = 1\nk = 1\nr = 1\nepilogue = ['stats', 'none']\n";
  for (const InputRequest& request :
       std::vector<InputRequest>{{.dtypes = "int8"}, {.passes = "wgrad"}, {.dtypes = "int8", .sizes = "4"}}) {
    const Inputs inputs = read_contents(sweep, request);
    EXPECT_THAT(texts_of(inputs), ElementsAre(testing::Not(HasSubstr("stats"))));
    EXPECT_THAT(inputs.notes, ElementsAre(HasSubstr("skipped 1 impossible combination")));
  }
  EXPECT_THAT(error_of([&] { read_contents(sweep + "[[sweep]]\n[[sweep]]\nprologue = 'relu'\n", {.dtypes = "int8"}); }),
              HasSubstr("with --dtype: "));
}

TEST(Inputs, AFileMayListProblemTexts) {
  EXPECT_THAT(texts_of(read_contents("# two\nn1c1h1w1_k1r1s1\n\n n2c1h1w1_k1r1s1_fp32\n")),
              ElementsAre("n1c1h1w1_k1r1s1_fp16_nhwc", "n2c1h1w1_k1r1s1_fp32_nhwc"));
  EXPECT_THAT(error_of_contents("n1c1h1w1_k1r1s1\nn1c1\n"), HasSubstr("in:2: n1c1: expected 'h'"));
}

TEST(Inputs, AFileOfAnotherKindSaysWhatToDoWithIt) {
  for (const auto& [contents, advice] : Cases{{"\x08\x07\x12\x07pytorch", "python -m convtune.onnx /"},
                                              {read_file("tests/cache/version1.jsonl"), "name it with --cache"},
                                              {"\xfd\x37zXZ", "xz -dc /"},
                                              {"PK\3\4 model/data.pkl", "convtune capture"}}) {
    EXPECT_THAT(error_of_contents(contents), HasSubstr(advice));
  }
}

TEST(Inputs, AFileOfNoKnownKindIsToldWhatIsRead) {
  for (const char* contents : {"24-20-28-3x3-40-NCHW-FP32-F=algoA:SolverA,0.5,0\n", "python train.py --lr=0.1\n",
                               "net = Conv2d(4, 8, kernel_size=[3, 3])\n  groups = 1\n", "[1, 2]", "{\"a\": 1}",
                               "import torch\nc = 64\nprint(c)\n", "n=4\nfor i in 1 2; do\n  run $n\ndone\n",
                               "convert -resize 50% a.png b.png\n"}) {
    EXPECT_THAT(error_of_contents(contents), HasSubstr("no other kind of file that convtune reads: a TOML sweep"));
  }
  EXPECT_THAT(error_of_contents("batch = 1\nc = 2\n"), HasSubstr("in:1: unknown key 'batch'"));
  EXPECT_THAT(error_of_contents("batch = 1\nh = 8\nk = 4\nr = 3\n"), HasSubstr("in:1: unknown key 'batch'"));
  EXPECT_THAT(error_of_contents("[[sweep]]\nc: 4\nh: 8\n"), HasSubstr("in:2: not valid TOML"));
}

TEST(Inputs, LinesHaveLimits) {
  EXPECT_THAT(error_of_contents("a\r\nb\r\n" + std::string((1 << 20) + 1, 'c')),
              HasSubstr("in:3: the line is over the limit"));
  std::string blank_lines;
  blank_lines.append(10'000'001, '\n');
  EXPECT_THAT(error_of_contents(blank_lines), HasSubstr("over the limit of 10000000 lines"));
}

TEST(Inputs, TheModelSuitesHoldTheirModelsWeights) {
  const auto weights = [](const char* suite, Pass left_out) {
    std::int64_t sum = 0;
    for (const Layer& layer : read_inputs({.inputs = {suite}}).layers) {
      if (layer.problem.pass != left_out) sum += layer.count * layer.problem.w_elements();
    }
    return sum;
  };
  EXPECT_EQ(weights("unet3d", Pass::wgrad), 19'069'955 - 2'339);  // the paper's parameters, less the biases
  EXPECT_NEAR(static_cast<double>(weights("hifigan", Pass::wgrad)), 13.92e6, 0.01e6);
  const std::int64_t resnet = weights("resnet50", Pass::wgrad);
  EXPECT_EQ(weights("resnet50_training", Pass::dgrad), 2 * resnet);
  EXPECT_EQ(weights("resnet50_training", Pass::wgrad), 2 * resnet - 64 * 3 * 7 * 7);
}

TEST(Inputs, BadRequestsGiveOneClearMessage) {
  EXPECT_THAT(error_of_request({}), HasSubstr("no input"));
  for (const char* missing : {"layers.csv", "resnet", "n1c3.csv", "n1c3.1.csv", "n1c3/1"}) {
    EXPECT_THAT(error_of_request({.inputs = {missing}}),
                testing::AllOf(HasSubstr(std::string(missing) + ": no such file"), HasSubstr("resnet50, lenet")));
  }
  EXPECT_THAT(error_of_request({.inputs = {"lenet"}, .shape = {{"n", "8"}}}), HasSubstr("--batch changes its n"));
  EXPECT_THAT(error_of_request({.shape = {{"c", "8"}, {"h", "8"}}}), HasSubstr("lack --k, --r"));
  EXPECT_THAT(error_of_request({.inputs = {"lenet"}, .shape = {{"output_dtype", "bf16"}}}),
              HasSubstr("those given (--output-dtype) describe problems of their own"));
  EXPECT_THAT(error_of_request({.shape = {{"pad_h", "x"}}}), HasSubstr("--pad-h: "));
  EXPECT_THAT(error_of_request({.inputs = {"lenet"}, .layouts = "chwn"}), HasSubstr("--layout: unknown layout 'chwn'"));
  EXPECT_THAT(error_of_request({.inputs = {"lenet"}, .batches = "0"}), HasSubstr("--batch: n (0) must be at least 1"));
  EXPECT_THAT(error_of_request({.inputs = {"lenet"},
                                .dtypes = "fp16,bf16,tf32,fp32,fp64",
                                .layouts = "nhwc,nchw",
                                .passes = "fwd,dgrad,wgrad",
                                .batches = "1:4000"}),
              HasSubstr("over 100000 problems"));
}

}  // namespace
}  // namespace convtune
