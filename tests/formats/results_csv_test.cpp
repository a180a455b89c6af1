#include "formats/results/results_csv.hpp"

#include <cmath>
#include <limits>

#include "formats/helpers.hpp"
#include "formats/text/text_file.hpp"

namespace convtune {
namespace {

LayerResult random_result(RandomValues& random) {
  LayerResult result{.layer = {random.text() + "x", random.between(1, 9), random.problem()},
                     .environment = {random.text(), static_cast<int>(random.between(0, 144)), random.text(),
                                     random.text(), random.text()},
                     .l2 = random.one_of<L2Mode>(),
                     .objective = random.one_of<Objective>()};
  if (random.coin()) result.ceilings = {static_cast<double>(random.between(1, 99'999)) / 100, 2912.5, random.time_us()};
  for (auto i = random.between(0, 5); i > 0; --i) result.candidates.push_back(random.measurement());
  return result;
}

LayerResult plain_result() {
  return {.layer = {"=cmd()", 3, parse_problem("n1000c1000h1w1_k1000r1s1").problem},
          .environment = {"H100", 132, "580.1", "9.19.0", "0.1.0"},
          .ceilings = {800, 3000, 1.5},
          .candidates = {{.provider = "hopper",
                          .config = "tile_m=128",
                          .status = Status::ok,
                          .stage = Stage::final,
                          .plan = PlanInfo{.workspace_bytes = 4096, .notes = "split-K"},
                          .timing = Timing{8.00004, 7.9, 8.1, 15},
                          .host_us = 2.5,
                          .error = 0.00048828,
                          .verified = Coverage::full,
                          .roles = {Role::winner, Role::find}},
                         {.provider = "tiled", .reason = "too wide, sorry"}}};
}

TEST(ResultsCsv, TheFormatStaysAsItIs) {
  EXPECT_THAT(results_header(),
              testing::EndsWith(
                  ",epilogue,provider,config,status,reason,time_us,time_low_us,time_high_us,samples,stage,"
                  "l2,host_us,workspace_bytes,deterministic,error,verified,tflops,gbps,limit_us,roles,gpu,"
                  "driver,cudnn,convtune,claimed_us,numerics,alignment_bytes,dependent_launch,notes,multiprocessors,"
                  "peak_tflops,peak_gbps,launch_us,format,objective,prologue,x_channels,y_channels,residual_channels,"
                  "constant_filter,output_dtype,prepared_bytes,any_size,second_size,sustained_us\n"));
  const std::string layer = "'=cmd(),3,1000,1000,1,1,1,1000,1,1,1,0,0,0,0,0,0,1,1,1,1,1,1,1,fp16,nhwc,fwd,none,";
  EXPECT_EQ(results_rows(plain_result()),
            layer +
                "hopper,tile_m=128,ok,,8.000,7.900,8.100,15,final,cold,2.500,4096,true,0.000488,full,250,750,4.000,"
                "find+winner,H100,580.1,9.19.0,0.1.0,,direct,16,false,split-K,132,800,3000,1.500,1,device,"
                "none,,,,false,,0,false,,\n" +
                layer +
                "tiled,,unsupported,\"too wide, sorry\",,,,,screen,cold,,,,,,,,4.000,,H100,580.1,9.19.0,0.1.0,,,,,,132,"
                "800,3000,1.500,1,device,none,,,,false,,,,,\n");
}

TEST(ResultsCsv, OnlyARowThatAReaderOfFormatOneWouldMisreadHasFormatTwo) {
  LayerResult result = plain_result();
  result.candidates.resize(1);
  result.candidates[0].plan->any_size = true;
  result.candidates[0].second_size = "41x43";
  EXPECT_THAT(results_rows(result), testing::EndsWith(",1,device,none,,,,false,,0,true,41x43,\n"));
  result.layer.problem.slices.y = 1024;
  EXPECT_THAT(results_rows(result), testing::EndsWith(",2,device,none,,1024,,false,,0,true,41x43,\n"));
}

TEST(ResultsCsv, OnlyAnEightBitRowNeedsTheColumnOfTheOutputsType) {
  std::string header = results_header();
  header.insert(header.find("output_dtype"), "_");
  LayerResult result = plain_result();
  result.layer.problem.constant_filter = true;
  EXPECT_EQ(parse_results(header + results_rows(result), "in").at(0).layer, result.layer);
  result.layer.problem.dtype = DataType::int8;
  result.layer.problem.output_dtype = DataType::bf16;
  EXPECT_EQ(parse_results(results_header() + results_rows(result), "in").at(0).layer, result.layer);
  EXPECT_THAT(error_of([&] { parse_results(header + results_rows(result), "in"); }),
              HasSubstr("need the column output_dtype"));
}

TEST(ResultsCsv, KeepsTheTimeUnderContinuousLoad) {
  LayerResult result = plain_result();
  result.candidates[0].sustained_us = 9.25;
  const auto candidates = parse_results(results_header() + results_rows(result), "in").at(0).candidates;
  EXPECT_EQ(candidates.at(0).sustained_us, 9.25);
  EXPECT_EQ(candidates.at(1).sustained_us, std::nullopt);
}

TEST(ResultsCsv, RoundTripsRandomResults) {
  RandomValues random(3);
  std::vector<LayerResult> results;
  std::string text = results_header();
  while (results.size() < 400) text += results_rows(results.emplace_back(random_result(random)));
  const Scratch folder;
  replace_file(folder / "results.csv", text);
  const auto read = parse_results(read_text_file(folder / "results.csv"), "results.csv");
  ASSERT_EQ(read.size(), results.size());
  for (std::size_t i = 0; i < read.size(); ++i) ASSERT_EQ(read[i], results[i]) << results_rows(results[i]);
}

TEST(ResultsCsv, KeepsAnErrorThatIsNotFinite) {
  LayerResult result = plain_result();
  result.candidates[0].error = std::numeric_limits<double>::infinity();
  result.candidates[1].error = std::numeric_limits<double>::quiet_NaN();
  const auto candidates = parse_results(results_header() + results_rows(result), "f").at(0).candidates;
  EXPECT_TRUE(std::isinf(candidates.at(0).error.value()));
  EXPECT_TRUE(std::isnan(candidates.at(1).error.value()));
}

TEST(ResultsCsv, ReadsAFileThatASpreadsheetSortedAndSaved) {
  const auto results = parse_results(
      "n;c;h;w;k;r;s;Provider;status;stage;time_us;workspace_bytes;deterministic;later\n"
      "1;1;1;1;1;1;1;a;ok;final;1,234;1E+06;TRUE;x\n2;1;1;1;1;1;1;a;ok;final;2,5;;;\n1;1;1;1;1;1;1;b;wrong;screen;;;;"
      "\n",
      "f");
  ASSERT_EQ(results.size(), 2);
  ASSERT_EQ(results[0].candidates.size(), 2);
  EXPECT_EQ(results[0].candidates[0].time_us(), 1.234);
  EXPECT_EQ(results[0].candidates[0].plan, PlanInfo{.workspace_bytes = 1'000'000});
}

TEST(ResultsCsv, TheFilesOtherNumbersSayWhatAMarkMeans) {
  const auto read = [](char delimiter, const std::string& time, const std::string& error_below) {
    std::string text = "n c h w k r s provider status stage time_us error\n1 1 1 1 1 1 1 a ok final " + time +
                       " \n1 1 1 1 1 1 1 b wrong screen  " + error_below + "\n";
    std::ranges::replace(text, ' ', delimiter);
    return parse_results(text, "f").at(0).candidates.at(0).time_us();
  };
  for (const char delimiter : {'\t', ';'}) {
    EXPECT_EQ(read(delimiter, "1,019", "0,0003"), 1.019);
    EXPECT_EQ(read(delimiter, "1.019", "0.0003"), 1.019);
    EXPECT_EQ(read(delimiter, "1.019", ""), 1.019);
    EXPECT_THAT(error_of([&] { read(delimiter, "1,019", "0.0003"); }),
                HasSubstr("f:2: time_us ('1,019') is ambiguous"));
    EXPECT_THAT(error_of([&] { read(delimiter, "1.019", "0,0003"); }),
                HasSubstr("f:2: time_us ('1.019') is ambiguous"));
  }
  EXPECT_THAT(error_of([&] { read('\t', "1,019", ""); }), HasSubstr("is ambiguous"));
  EXPECT_EQ(read(';', "1,019", ""), 1.019);
  const std::string layer = "\n1;1;1;1;1;1;1;a;ok;final;";
  EXPECT_THAT(error_of([&] {
                parse_results("n;c;h;w;k;r;s;provider;status;stage;time_us" + layer + "1,019" + layer + "906", "f");
              }),
              HasSubstr("is ambiguous"));
}

TEST(ResultsCsv, AsProblemInputGivesEachLayerOnce) {
  LayerResult warm = plain_result();
  warm.l2 = L2Mode::warm;
  const std::string text = results_header() + results_rows(plain_result()) + results_header() + results_rows(warm);
  EXPECT_EQ(parse_results(text, "f").size(), 2);
  const Inputs inputs = read_contents(text);
  EXPECT_THAT(inputs.layers, ElementsAre(warm.layer));
  EXPECT_THAT(inputs.notes, IsEmpty());
}

TEST(ResultsCsv, ErrorsGiveTheLineAndTheCause) {
  const std::string start = "n,c,h,w,k,r,s,provider,status,stage,time_us,roles,format\n1,1,1,1,1,1,1,";
  for (const auto& [rest, cause] :
       Cases{{"a,later,final,1,,3", "these results are in format 3"},
             {"a,ok,final,1,,2", "the row has format 2, whose problems need the column prologue"},
             {",,,9,,23", "the row has format 23 and no provider: if it holds totals"},
             {"0,0,0,9,0,23", "the row has format 23 and no provider"},
             {"a,fine,final,1,,1", "unknown status 'fine'"},
             {"a,ok,final,1,best,1", "unknown role 'best'"},
             {"a,ok,final,-1,,1", "time_us ('-1') must be finite"},
             {"a,ok,final,,,1", "time_us has no value"},
             {",ok,final,1,,1", "a candidate needs both"},
             {"a,ok,final,1", "the row has 11 cells but the header has 13"}}) {
    EXPECT_THAT(error_of([&] { parse_results(start + rest, "f"); }), HasSubstr("f:2: " + cause));
  }
  EXPECT_THAT(error_of([] { parse_results("n,c,h,w,k,r,s\n", "f"); }),
              HasSubstr("f:1: the header has no column provider"));
  EXPECT_THAT(parse_results(results_header(), "f"), IsEmpty());
}

TEST(ResultsCsv, AFileOfFormatVersionOneOpensWhole) {
  const auto results = parse_results(read_text_file("tests/formats/version1.csv"), "version1.csv");
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(results[0].environment.gpu, "NVIDIA H200");
  EXPECT_EQ(results[0].ceilings, (Ceilings{753.16, 4289.2, 0.692}));
  ASSERT_EQ(results[0].candidates.size(), 8);
  EXPECT_EQ(results[0].candidates[3].status, Status::timeout);
  const Measurement& winner = results[0].candidates.back();
  EXPECT_EQ(winner.config, "tile_m=64 tile_n=32 warpgroups=1 stages=2 blocks=2");
  EXPECT_EQ(winner.timing, (Timing{1.718, 1.704, 1.728, 15}));
  EXPECT_EQ(winner.plan, (PlanInfo{.dependent_launch = true}));
  EXPECT_TRUE(winner.roles.contains(Role::winner));
}

}  // namespace
}  // namespace convtune
