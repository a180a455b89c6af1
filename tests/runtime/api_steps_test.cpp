// Steps, slices and constant filters through the public headers.
#include <gmock/gmock.h>

#include <numeric>

#include "runtime/adapters.hpp"
#include "runtime/stepped_problems.hpp"
#include "support/random_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kEveryStep =
    "n2c4h6w8_k6r3s3_pad1_fp16_nhwc_pre:imageaffine+silu+up2hw_scale+bias+leakyrelu0.1+residual+imagestats_xof9_yof8_"
    "residualof7_const";

using OperandsChange = std::function<void(api::Operands&)>;

api::Plan untuned_cpu_plan(const std::string& text) { return api::Cache::empty(CONVTUNE_DEVICE_CPU).plan(text); }

void expect_to_verify_on_any_pointers(Rig& rig, const api::Cache& cache, const Problem& problem) {
  const LibraryPlan plan(cache.plan(to_text(problem)), problem);
  SCOPED_TRACE(to_text(problem) + ": " + plan.library_info().provider + " " + plan.library_info().config);
  EXPECT_EQ(rig.verify(problem, plan).fault, "");
  EXPECT_EQ(rig.verify(problem, ShiftedPlan(plan, problem, *rig.backend, tensors_of(problem))).fault, "");
}

TEST(LibrarySteps, MatchTheReferenceOnAnyPointers) {
  Rig rig({});
  const auto cache = api::Cache::empty(CONVTUNE_DEVICE_CPU);
  std::set<Activation> activations;
  std::set<Tensor> roles;
  for (const Problem& problem : stepped_problems(1, 60)) {
    EXPECT_EQ(api::Problem(to_text(problem)).text(), to_text(problem));
    expect_to_verify_on_any_pointers(rig, cache, problem);
    activations.insert(problem.epilogue.activation);
    for (const Tensor tensor : tensors_of(problem)) roles.insert(tensor);
  }
  EXPECT_EQ(activations.size(), kActivations.size());
  EXPECT_EQ(roles.size(), kTensorRoles);
}

TEST(LibrarySteps, HaveFieldsForEightBits) {
  api::Problem problem("n1c4h3w3_k6r1s1_bias+residual");
  problem.dtype = CONVTUNE_INT8;
  problem.has_tensor_scale = problem.has_output_scale = 1;
  problem.output_dtype = CONVTUNE_BF16;
  EXPECT_THAT(error_of<api::Error>([&] { problem.text(); }), HasSubstr("has_output_dtype is 0"));
  problem.has_output_dtype = 1;
  EXPECT_EQ(problem.text(), "n1c4h3w3_k6r1s1_int8_nhwc_out:bf16_tensorscale+bias+residual+outscale");
  const convtune_sizes sizes = problem.sizes();
  EXPECT_THAT((std::array{sizes.x_bytes, sizes.w_bytes, sizes.y_bytes, sizes.bias_bytes, sizes.residual_bytes}),
              ElementsAre(36, 24, 108, 24, 108));
}

TEST(LibrarySteps, HaveAFieldEach) {
  api::Problem problem("n2c4h6w8_k6r3s3_pad1_bias+residual");
  problem.input_affine = problem.statistics = CONVTUNE_PER_IMAGE;
  problem.input_activation = CONVTUNE_SILU;
  problem.upsampled_axes = CONVTUNE_AXIS_H | CONVTUNE_AXIS_W;
  problem.activation = CONVTUNE_LEAKY_RELU;
  problem.slope = 0.1;
  problem.has_scale = problem.residual_last = problem.constant_filter = 1;
  std::tie(problem.x_channels, problem.y_channels, problem.residual_channels) = std::tuple(9, 8, 7);
  EXPECT_EQ(problem.text(), kEveryStep);

  const auto text_after = [&](const std::function<void(api::Problem&)>& change) {
    api::Problem changed = problem;
    change(changed);
    std::string text;
    const std::string error = error_of<api::Error>([&] { text = changed.text(); });
    return text.empty() ? error : text;
  };
  EXPECT_THAT(text_after([](auto& p) { p.x_channels = 4; }), HasSubstr("imagestats_yof8"));
  EXPECT_THAT(text_after([](auto& p) { p.x_channels = 3; }), HasSubstr("x_channels (3) must be more than"));
  EXPECT_THAT(text_after([](auto& p) { p.upsampled_axes = 8; }), HasSubstr("upsampled_axes (0x8)"));
  EXPECT_THAT(text_after([](auto& p) { p.statistics = 3; }), HasSubstr("statistics (3)"));
  EXPECT_THAT(text_after([](auto& p) { p.input_slope = 1; }), HasSubstr("belongs to leakyrelu"));
  EXPECT_THAT(text_after([](auto& p) { p.slope = NAN; }), HasSubstr("the slope (nan)"));
}

TEST(LibrarySteps, GiveEachTensorsSizeAsItLiesInMemory) {
  const convtune_sizes sizes = api::Problem(kEveryStep).sizes();
  EXPECT_THAT((std::array{sizes.x_d, sizes.x_h, sizes.x_w, sizes.y_d, sizes.y_h, sizes.y_w}),
              ElementsAre(1, 3, 4, 1, 6, 8));
  EXPECT_THAT((std::array{sizes.x_bytes, sizes.y_bytes, sizes.residual_bytes, sizes.w_bytes, sizes.bias_bytes}),
              ElementsAre((23 * 9 + 4) * 2, (95 * 8 + 6) * 2, (95 * 7 + 6) * 2, 6 * 4 * 9 * 2, 6 * 2));
  const auto vectors = [](const convtune_sizes& of) {
    return std::array{of.scale_bytes, of.input_scale_bytes, of.input_shift_bytes, of.statistics_bytes};
  };
  EXPECT_THAT(vectors(sizes), ElementsAre(6 * 4, 2 * 4 * 4, 2 * 4 * 4, 2 * 2 * 6 * 4));

  const convtune_sizes transposed = api::Problem("n1c3h1w5_k2r1s2_fp64_dgrad_bias+residual").sizes();
  EXPECT_THAT((std::array{transposed.residual_bytes, transposed.bias_bytes}), ElementsAre(3 * 5 * 8, 3 * 8));
  EXPECT_THAT(vectors(transposed), testing::Each(0));
}

TEST(LibrarySteps, LeaveTheLongestTextWithinItsBound) {
  // No valid problem has ten digits everywhere, so this is longer than any.
  constexpr std::int64_t most = 1 << 30;
  constexpr double longest_slope = -1.2345678901234568e-300;
  const auto axis = [&](std::int64_t less) {
    return Axis{most, most, most - less, most - less - 3, most - less, most - less};
  };
  Problem problem{most, most, most, most, axis(0), axis(1), axis(2), DataType::bf16, Layout::nhwc, Pass::dgrad};
  problem.epilogue = {true, true, Activation::leakyrelu, longest_slope, true, true, Per::image};
  problem.prologue = {Per::image, Activation::leakyrelu, longest_slope, {true, true, true}};
  problem.slices = {most, most, most};
  problem.constant_filter = true;
  EXPECT_THAT(to_text(problem).size(), testing::AllOf(testing::Gt(450), testing::Lt(CONVTUNE_PROBLEM_TEXT_BYTES)));
}

TEST(LibrarySteps, RefuseMemoryThatWouldGiveAWrongAnswer) {
  const api::Plan plan = untuned_cpu_plan("n1c1h1w4_k1r1s1_fp16_pre:affine_stats_const");
  std::vector<double> memory(100);
  api::Operands good;
  good.x = good.w = good.input_scale = good.input_shift = &memory[1];
  good.output = &memory[2];
  good.statistics = &memory[3];
  good.prepared = &memory[4];
  good.prepared_bytes = plan.info().prepared_bytes;
  good.workspace = &memory[6];
  good.workspace_bytes = plan.info().workspace_bytes;
  const auto call = [&](auto method, const OperandsChange& change) {
    api::Operands operands = good;
    change(operands);
    return error_of<api::Error>([&] { (plan.*method)(operands, nullptr); });
  };
  const std::vector<std::pair<OperandsChange, const char*>> of_both{
      {[](auto&) {}, "(no error)"},
      {[](auto& o) { o.w = nullptr; }, "w is null"},
      {[](auto& o) { o.prepared = nullptr; }, "prepared has 0 bytes: give the plan's prepared_bytes, 8"},
      {[](auto& o) { --o.prepared_bytes; }, "prepared has 7 bytes"},
      {[](auto& o) { o.prepared = advanced_by(o.prepared, 4); }, "prepared is not at a multiple"}};
  for (const auto& [change, message] : of_both) {
    EXPECT_THAT(call(&api::Plan::prepare, change), HasSubstr(message));
    EXPECT_THAT(call(&api::Plan::run, change), HasSubstr(message));
  }
  EXPECT_THAT(call(&api::Plan::prepare, [](auto& o) { o.w = o.prepared; }), HasSubstr("prepared overlaps w"));
  const std::vector<std::pair<OperandsChange, const char*>> of_a_run{
      {[](auto& o) { o.input_shift = nullptr; }, "input_shift is null"},
      {[](auto& o) { o.statistics = nullptr; }, "statistics is null"},
      {[](auto& o) { o.scale = o.x; }, "scale is given, but the problem has none"},
      {[&](auto& o) { o.input_scale = advanced_by(memory.data(), 2); }, "input_scale is not at a multiple of an"},
      {[](auto& o) { o.input_scale = advanced_by(o.statistics, 4); }, "statistics overlaps input_scale"},
      {[](auto& o) { o.statistics = advanced_by(o.output, 4); }, "output overlaps statistics"},
      {[](auto& o) { o.statistics = o.workspace; }, "workspace overlaps statistics"},
      {[](auto& o) { o.prepared = o.output; }, "output overlaps prepared"},
      {[](auto& o) { o.prepared = o.workspace; }, "workspace overlaps prepared"}};
  for (const auto& [change, message] : of_a_run) EXPECT_THAT(call(&api::Plan::run, change), HasSubstr(message));
}

TEST(LibrarySteps, PrepareNothingForAPlanThatNeedsNothing) {
  const api::Plan plan = untuned_cpu_plan("n1c1h1w4_k1r1s1_dgrad_const");
  EXPECT_EQ(plan.info().prepared_bytes, 0);
  const api::Operands none;
  EXPECT_EQ(convtune_plan_prepare(plan.get(), &none, nullptr), CONVTUNE_OK);
  EXPECT_EQ(convtune_plan_prepare(plan.get(), nullptr, nullptr), CONVTUNE_ERROR_INVALID_ARGUMENT);
}

TEST(LibrarySteps, WriteBesideTheirInputInOneWiderTensor) {
  const api::Plan plan = untuned_cpu_plan("n1c2h1w2_k1r1s1_fp32_nhwc_residual_xof4_yof4_residualof4");
  const std::array<float, 2> w{1, 10};
  std::array<float, 8> wide{};
  std::iota(wide.begin(), wide.end(), 1);
  std::vector<char> workspace(static_cast<std::size_t>(plan.info().workspace_bytes));
  api::Operands operands;
  operands.x = wide.data();
  operands.w = w.data();
  operands.residual = &wide[3];
  operands.output = &wide[2];
  operands.workspace = workspace.data();
  operands.workspace_bytes = std::ssize(workspace);
  plan.run(operands);
  EXPECT_THAT(wide, ElementsAre(1, 2, 21 + 4, 4, 5, 6, 65 + 8, 8));
  operands.output = &wide[1];
  EXPECT_THAT(error_of<api::Error>([&] { plan.run(operands); }), HasSubstr("output overlaps x"));
}

TEST(LibraryStepsGpu, MatchTheReferenceOnAnyPointersFromAnEmptyCache) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  const auto cache = api::Cache::empty();
  for (const char* text :
       {kEveryStep, "n2c64h14w14_k64r3s3_pad1_bias+leakyrelu0.1_const",
        "n2c64h14w14_k32r1s1_silu+residual_xof128_yof128_residualof128",
        "n2c32h9w7_k48r3s3_pad1_bf16_scale+bias+hardswish+stats",
        "n3c32h12w10_k32r3s3_pad1_pre:affine+relu+up2hw_imagestats",
        "n2c32h1w100_k32r1s7_pad0x3_pre:leakyrelu0.1_bias+residual+tanh_const",
        "n3c16h8w8_k24r1s1_nchw_bias+gelutanh_xof40_yof25",
        "n2c8h8w8_k8r1s1_fp32_nchw_scale+sigmoid+residual+stats_residualof11",
        "n2c32h16w16_k64r4s4_pad1_stride2_dgrad_bias+relu_const",
        "n2c16h9w9_k16r3s3_pad1_g16_dgrad_pre:imageaffine_residual+hardsigmoid+stats_xof24_yof19",
        "n2c16d4h6w6_k16t3r3s3_pad1_pre:silu+up2dhw_bias_yof32", "n2c32h8w8_k32r1s1_wgrad_xof64_yof40"})
    expect_to_verify_on_any_pointers(rig, cache, parse_problem(text).problem);
}

}  // namespace
}  // namespace convtune
