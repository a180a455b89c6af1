#include "formats/problems/problem_csv.hpp"

#include <set>

#include "formats/helpers.hpp"

namespace convtune {
namespace {

TEST(ProblemCsv, TheCanonicalFormStaysAsItIs) {
  const Layer layer{"=a", 3,
                    parse_problem("n2c12d20h30w40_k6t1r3s5_pad0x1x2_padend3x4x5_stride1x2x3_dil4x5x6_g3").problem};
  EXPECT_EQ(to_problem_csv({&layer, 1}),
            "name,count,n,c,d,h,w,k,t,r,s,pad_d,pad_h,pad_w,pad_d_end,pad_h_end,pad_w_end,stride_d,stride_h,stride_w,"
            "dilation_d,dilation_h,dilation_w,groups,dtype,layout,pass,epilogue,"
            "prologue,x_channels,y_channels,residual_channels,constant_filter,output_dtype\n"
            "'=a,3,2,12,20,30,40,6,1,3,5,0,1,2,3,4,5,1,2,3,4,5,6,3,fp16,nhwc,fwd,none,none,,,,false,\n");
}

TEST(ProblemCsv, RoundTripsRandomLayers) {
  RandomValues random(2);
  std::vector<Layer> layers;
  for (std::set<Problem> seen; layers.size() < 1000;) {
    const Problem problem = random.problem();
    const std::string name = random.text();
    if (seen.insert(problem).second)
      layers.push_back({name.empty() ? to_text(problem) : name, random.between(1, 9), problem});
  }
  const Inputs inputs = read_contents(to_problem_csv(layers));
  EXPECT_EQ(inputs.layers, layers);
  EXPECT_THAT(inputs.notes, testing::Each(HasSubstr("yet h is padded")));
}

TEST(ProblemCsv, ReadsFilesAsPeopleSaveThem) {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): two files are too long for a line
  for (const char* contents : {
           "n,c,h,w,k,r,s,stride_h,stride_w\n2,4,9,8,6,3,1,2,2",
           "\xEF\xBB\xBFN;C;H;W;K;R;S;Stride\r\n2;4,0;9;8;6;3;1;2\r\n;;;;;;;\r\n",
           "sep=;\ns;r;k;w;h;c;n;strides;pad\n1;3;6;8;9;4;2;(2, 2);valid\n",
           "Layers, batch = 2\n\"Draft\" 2\n\n n \t c\th\tw\tk\tr\ts\tStride "
           "H\tstrideW\n\n2\t\"4\"\t9.0\t8\t6\t3\t1\t2\t2\n",
           "# n,c,h,w,k,r,s,stride\n2e0,4,9,8,6,3,1,2\n",
           "# columns: a,n,c,h,w,k,r,s\nstride,n,c,h,w,k,r,s\n# \"remark\n2,2,4,9,8,6,3,1\n",
           ",batch,in_channels,height,width,out_channels,kernel_h,kernel_w,stride,groups,dtype,,\n"
           "0,2,4,9,8,6,3,1,2,NA,torch.float16,,\n",
           "| n | c | h | w | k | r | s | stride |\n|--|--|--|--|--|--|--|--:|\n| 2 | 4 | 9 | 8 | 6 | 3 | 1 | 2 |\n",
           "batch,in_channels,out_channels,h,w,kernel_size,stride\n2,4,6,9,8,\"(3, 1)\",2\n",
           "n,c,h,w,k,r,s,stride,stride_w,_stride_note\n2,4,9,8,6,3,1,2x7,2,x\n",
       }) {
    const Inputs inputs = read_contents(contents);
    EXPECT_THAT(texts_of(inputs), ElementsAre("n2c4h9w8_k6r3s1_stride2_fp16_nhwc")) << contents;
    EXPECT_THAT(inputs.notes, IsEmpty()) << contents;
  }
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

TEST(ProblemCsv, EndPaddingFollowsTheStartAndDepthIsPaddedOnlyIn3d) {
  EXPECT_THAT(
      texts_of(read_contents("n,c,d,h,w,k,t,r,s,padding,pad_w_end\n1,1,,8,8,1,,3,3,1,\n1,1,4,8,8,1,3,3,3,1,0\n")),
      ElementsAre("n1c1h8w8_k1r3s3_pad1_fp16_nhwc", "n1c1d4h8w8_k1t3r3s3_pad1_padend1x1x0_fp16_nhwc"));
}

TEST(ProblemCsv, KernelSizeStandsForEveryAxis) {
  const std::string header = "n,c,d,h,w,k,Kernel Size,padding\n";
  EXPECT_THAT(
      texts_of(read_contents(header + "1,1,,8,8,1,3,same\n1,1,4,8,8,1,3,0\n1,1,4,8,8,1,1x3x5,0\n")),
      ElementsAre("n1c1h8w8_k1r3s3_pad1_fp16_nhwc", "n1c1d4h8w8_k1t3r3s3_fp16_nhwc", "n1c1d4h8w8_k1t1r3s5_fp16_nhwc"));
  EXPECT_THAT(error_of_contents(header + "1,1,,8,8,1,,0\n"), HasSubstr("in:2: kernel_size has no value"));
}

TEST(ProblemCsv, WarnsWhenPaddingReachesTheHeightOfOneRow) {
  EXPECT_THAT(read_contents("name,n,c,h,w,k,r,s,pad\na,1,1,1,8,1,1,3,1\n").notes,
              ElementsAre(HasSubstr("a: h and r are 1")));
}

TEST(ProblemCsv, JoinedFilesEachKeepTheirHeader) {
  EXPECT_THAT(texts_of(read_contents("n,c,h,w,k,r,s\n1,2,3,3,4,1,1\n\xEF\xBB\xBFk,c,h,w,n,r,s\n1,2,3,3,4,1,1\n")),
              ElementsAre("n1c2h3w3_k4r1s1_fp16_nhwc", "n4c2h3w3_k1r1s1_fp16_nhwc"));
}

TEST(ProblemCsv, NotesAllThatItLeavesOut) {
  const Inputs inputs = read_contents(
      "name,n,c,h,w,k,r,s,model,duration\na,1,2,3,3,4,1,1,x,1\n#b,1,2,3,3,5,1,1,x,1\nc,1,3,3,3,4,1,1\n"
      "Total,2,5,6,6,8,2,2,,1\n");
  EXPECT_EQ(inputs.layers.size(), 2);
  EXPECT_THAT(inputs.notes, testing::UnorderedElementsAre(HasSubstr("in:5: skipped a row of totals"),
                                                          HasSubstr("ignored columns: duration, model"),
                                                          HasSubstr("in:4: the row is shorter"),
                                                          HasSubstr("in:3: skipped a row that opens with #")));
}

TEST(ProblemCsv, NotesACommentWithARowsCellsButNotProseOrAHeader) {
  const Inputs inputs =
      read_contents("name,n,c,h,w,k,r,s\n#x,1,4,8,8,c,3.0,3.0\n# a, b\n#name,n,c,h,w,k,r,s\n\"#y\",1,4,8,8,4,3,3\n");
  EXPECT_EQ(inputs.layers.at(0).name, "#y");
  EXPECT_THAT(
      inputs.notes,
      ElementsAre(testing::EndsWith("in:2: skipped a row that opens with #: if that is its name, put it in quotes")));
}

TEST(ProblemCsv, RefusesAColumnThatItWouldMisread) {
  for (const auto& [extra, cause] : Cases{{"stirde_h", "in:1: unknown column 'stirde_h' looks like 'stride_h'"},
                                          {"grups", "looks like 'groups'"},
                                          {"dialation", "looks like 'dilation'"},
                                          {"conv_stride", "looks like 'stride'"},
                                          {"dh", "looks like 'dilation_h'"},
                                          {"cout", "looks like 'count'"},
                                          {"x_chanels", "looks like 'x_channels'"},
                                          {"prolog", "looks like 'prologue'"},
                                          {"constant_filters", "looks like 'constant_filter'"},
                                          {"format", "in:2: unknown column 'format' holds 'NCHW': rename it 'layout'"},
                                          {"transposed", "only cross-correlation"},
                                          {"K", "column 'k' appears twice"},
                                          {"padding,pads", "both give pad"}}) {
    EXPECT_THAT(error_of_contents("n,c,h,w,k,r,s," + extra + "\n1,1,1,1,1,1,1,NCHW\n"), HasSubstr(cause));
  }
}

TEST(ProblemCsv, RefusesACellThatItWouldMisread) {
  const std::string header = "n,c,h,w,k,r,s,";
  const std::string row = "\n1,1,9,9,1,1,1,";
  const Cases cases{
      {header + "padding" + row + "\"3,0\"", "pad ('3,0') is ambiguous"},
      {header + "stride,stride_rows" + row + "4,2", "'stride_rows' may hold one axis's stride: rename it 'stride_h'"},
      {header + "pad,Left/right padding" + row + "1,0", "may hold one axis's pad"},
      {header + "Activation" + row + "f32:nhwc", "give each row its own in a column 'dtype', here 'f32'"},
      {header + "dtype,layout,pass,Output" + row + "f32,nhwc,fwd,bf16:nhwc", "column 'dtype', here 'bf16'"},
      {header + "A" + row + "cf32:nhwc", "column 'dtype', here 'cf32'"},
      {header + "dtype,A" + row + "f32,f32:nc32hw32", "column 'layout', here 'nc32hw32'"},
      {header + "padding" + row + "\"1,100\"", "pad ('1,100') is ambiguous"},
      {header + "stride" + row + "\"2,1\"", "stride ('2,1') is ambiguous"},
      {"n,c,h,w,k,kernel_size\n1,1,2000,2000,1,\"1,128\"", "kernel_size ('1,128') is ambiguous"},
      {"n,c,h,w,k,kernel_size,Kernel Cols\n1,1,9,9,1,3,1", "rename it 'kernel_h' or 'kernel_w'"},
      {header + "stride,stride_rows" + row + "4,2.0", "may hold one axis's stride"},
      {header + "pad,Vertical Padding" + row + "0,same", "may hold one axis's pad"},
      {header + "dtype,Activation" + row + "f32,f32:nchw", "column 'layout', here 'nchw'"}};
  for (const auto& [contents, cause] : cases) {
    EXPECT_THAT(error_of_contents(contents), HasSubstr(cause));
  }
  EXPECT_THAT(texts_of(read_contents(header + "stride,Vertical Stride,padding,output_padding,padding_mode" + row +
                                     "4,2,\"0,0\",1,zeros")),
              ElementsAre("n1c1h9w9_k1r1s1_stride2x4_fp16_nhwc"));
  EXPECT_THAT(texts_of(read_contents(header + "stride,dtype,layout,Output" + row + "\"2,0\",fp32,NHWC,f32:nhwc")),
              ElementsAre("n1c1h9w9_k1r1s1_stride2_fp32_nhwc"));
}

TEST(ProblemCsv, IgnoresColumnsThatAgreeWithTheRow) {
  EXPECT_THAT(texts_of(read_contents("n;c;h;w;k;kernel_size;pad;Vertical Padding;dtype;layout;A;Output\n"
                                     "1;1;9;9;1;1;1,00;1.0;fp16;nhwc;f16:nhwc;f32:nhwc\n"
                                     "1;1;9;9;1;1;1,00E+00;;;;f16:nhwc;keras:channels_first\n"
                                     "1;1;9;9;1;3;SAME;same;tf32;nhwc;f32:nhwc;f32:nhwc\n")),
              ElementsAre("n1c1h9w9_k1r1s1_pad1_fp16_nhwc", "n1c1h9w9_k1r3s3_pad1_tf32_nhwc"));
}

TEST(ProblemCsv, IgnoresAUsersColumnsThatOnlyHoldOurWords) {
  EXPECT_THAT(texts_of(read_contents("n,c,h,w,k,kernel_size,pad,im2col_kernel_us,Kernel Bandwidth,im2col_padded_mb\n"
                                     "1,1,9,9,1,1,0,12,812,2\n")),
              ElementsAre("n1c1h9w9_k1r1s1_fp16_nhwc"));
  EXPECT_THAT(texts_of(read_contents("n,c,h,w,k,r,s,pad,stride,scratchpad_bytes,stage_stride,source,tag\n"
                                     "1,1,9,9,1,1,1,1,1,4096,32,model.py:forward,run:fp32\n")),
              ElementsAre("n1c1h9w9_k1r1s1_pad1_fp16_nhwc"));
}

TEST(ProblemCsv, OtherCountsOfChannelsAreNoSlices) {
  EXPECT_THAT(read_contents("n,c,h,w,k,r,s,channels,n_channels,in_channels\n1,1,1,1,1,1,1,2,2,2\n").notes,
              ElementsAre(HasSubstr("ignored columns: channels, in_channels, n_channels")));
}

TEST(ProblemCsv, ErrorsGiveTheLineAndTheCause) {
  const std::string start = "name,n,c,h,w,k,r,s,groups,count,dtype\n\"two\nlines\",1,1,1,1,1,1,1,,,\n";
  for (const auto& [row, cause] : Cases{{"a,1,64,8,8,64,3,3,3,,", "groups (3) does not divide c (64)"},
                                        {"a,1,,8,8,64,3,3,,,", "c has no value"},
                                        {"a,1,64,8", "w has no value"},
                                        {"a,1,6.5,8,8,64,3,3,,,", "c ('6.5') is not a whole number"},
                                        {"a,1,64,8,8,64,3,3,,0,", "count (0) must be at least 1"},
                                        {"a,1,64,8,8,64,3,3,,,int4", "unknown dtype 'int4'"},
                                        {"a,b,1,64,8,8,64,3,3,1,1,fp16", "the row has 12 cells"},
                                        {"\"a,1,64,8,8,64,3,3,,,", "a quote is opened here"},
                                        {"\"a,1,1,1,1,1,1,1\n\"b\",1,1,1,1,1,1,1", "'b\"' follows a closing quote"}}) {
    EXPECT_THAT(error_of_contents(start + row), HasSubstr("in:4: " + cause));
  }
  for (const auto& [contents, cause] : Cases{{"\n", "in: is empty"},
                                             {"n,c,h,w,k,r,s\n", "in: has a header but no problems"},
                                             {"title\nn,c,h,w,k\n", "in:2: the header has no column r, s"},
                                             {"1,1,1,1,1,1,1\n", "in: found no header"},
                                             {"1,1,1,1,1,1,1\nn,c,h,w,k,r,s\n", "in:1: this row stands above"}}) {
    EXPECT_THAT(error_of_contents(contents), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace convtune
