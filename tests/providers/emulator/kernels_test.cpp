// Our kernels and their launchers, run on the CPU under the verifier. This shows their arithmetic, indexing and
// barriers to be right as far as the emulator knows the hardware. It takes the place of no run on a GPU.
#include <gmock/gmock.h>

#include "kernels/kernel.hpp"
#include "kernels/source.hpp"
#include "providers/cpu.hpp"
#include "providers/detour.hpp"
#include "support/eight_bit_cases.hpp"
#include "support/setting_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

class Emulated : public testing::TestWithParam<std::string> {
 protected:
  Rig rig{{}};
  Compiler compiler{90, {}};
};

TEST_P(Emulated, FamilyMatchesTheReferenceOnRandomProblems) {
  FamilyCases family(GetParam(), imagined_gpu(90), compiler);
  const auto cases = family.draw(random_case_count(8), 1e7);
  expect_cases_to_verify(rig, cases);
}

std::vector<std::string> families_without_cublas() {
  auto names = family_names();
  std::erase(names, "im2col");
  return names;
}

INSTANTIATE_TEST_SUITE_P(All, Emulated, testing::ValuesIn(families_without_cublas()),
                         [](const auto& named) { return named.param; });

TEST_F(Emulated, EveryPathOfTheKernelsMatchesTheReference) {
  expect_kernel_paths_to_verify(rig, imagined_gpu(90), compiler);
}

TEST_F(Emulated, GradientsByHalosMatchTheReferenceOnRandomProblems) {
  const auto hopper = take_named(make_families(imagined_gpu(90), compiler), "hopper");
  expect_cases_to_verify(rig, draw_halo_gradients(*hopper, random_case_count(4), 1e7));
}

TEST_F(Emulated, SlidingFiltersMatchTheReferenceOnRandomProblems) {
  const auto depthwise = take_named(make_families(imagined_gpu(90), compiler), "depthwise");
  expect_cases_to_verify(rig, draw_sliding_cases(*depthwise, random_case_count(6), 1e7));
}

TEST_F(Emulated, EveryEightBitPathMatchesTheReference) {
  expect_kernel_paths_to_verify(rig, imagined_gpu(90), compiler, kEightBitPaths);
  expect_deep_fp8_sums_to_stay_accurate(rig, imagined_gpu(90), compiler);
}

TEST_F(Emulated, EightBitsMatchTheReferenceOnRandomProblems) {
  for (const char* family : {"hopper", "tiled"}) {
    const auto provider = take_named(make_own_providers(imagined_gpu(90), compiler), family);
    expect_cases_to_verify(rig, draw_eight_bit_cases(*provider, random_case_count(4), 1e7));
  }
}

TEST_F(Emulated, StepsByThemselvesMatchTheReference) {
  const auto provider =
      with_detour(make_cpu_direct_provider(), make_unfused_detour(imagined_gpu(90), compiler, Fusion::doubted));
  std::vector<KernelCase> cases;
  for (const char* text :
       {"n2c4h6w6_k16r3s3_bias+residual+relu", "n2c4d3h6w6_k5t2r3s3_bf16_nchw_bias+gelu",
        "n3c4h3w3_k6r3s3_fp64_nchw_bias+relu6+stats",
        "n3c8d4h6w4_k72t1r1s1_pre:imageaffine+silu+up2dhw_scale+silu+residual+imagestats_xof16_yof80_residualof76",
        "n3c4h30w30_k3r1s1_fp32_nchw_dgrad_pre:affine+hardswish_bias+stats_xof5_yof7",
        "n2c4h5w5_k6r3s3_wgrad_xof6_yof8", "n2c4h5w5_k32r3s3_int8_tensorscale+bias+residual+outscale_xof6"})
    cases.push_back({provider.get(), parse_problem(text).problem, "unfused loops"});
  for (const auto& [own, problem, config] : cases) own->prepare(problem, {&config, 1});
  expect_cases_to_verify(rig, cases);
}

TEST_F(Emulated, EveryPassMatchesTheReferenceThroughTheOtherLayout) {
  const auto provider = only_by_detour("relaid", make_cpu_direct_provider(), make_relaid_detour(compiler));
  std::vector<KernelCase> cases;
  for (const char* text :
       {"n2c4d3h6w6_k5t2r3s3_nchw_dgrad_bias+residual_xof6_const", "n2c4h6w6_k5r3s3_stride2_fp32_nchw_wgrad_yof7"})
    cases.push_back({provider.get(), parse_problem(text).problem, "relaid loops"});
  expect_cases_to_verify(rig, cases);
}

TEST_F(Emulated, AReshapedProblemIsTheSameProblem) {
  const auto provider = with_detour(make_cpu_direct_provider(), make_reshaped_detour(compiler));
  const auto detour = make_reshaped_detour(compiler);
  AwkwardProblems problems(5, 3e6);
  RandomValues random(6);
  std::vector<KernelCase> cases;
  while (cases.size() < 200) {
    Problem problem = problems.next_of_any_kind();
    problem.prologue = {};
    for (Axis* axis : {&problem.d, &problem.h, &problem.w}) {
      const std::int64_t taps = random.between(1, 3);
      if (random.between(0, 2) > 0) *axis = {.size = taps * random.between(1, 2), .taps = taps, .stride = taps};
    }
    if (problem.flops() > 3e6) continue;
    for (const Route& route : detour->routes_for(problem))
      cases.push_back({provider.get(), problem, route.word + " loops"});
  }
  for (const Pass pass : {Pass::fwd, Pass::dgrad, Pass::wgrad})
    EXPECT_GE(std::ranges::count(cases, pass, [](const KernelCase& own) { return own.problem.pass; }), 10);
  for (const char* how : {"matrix", "channels", "images", "rows"})
    EXPECT_THAT(cases, testing::Contains(testing::Field(&KernelCase::config, testing::HasSubstr(how))));
  expect_cases_to_verify(rig, cases);
}

TEST_F(Emulated, UpsamplingFoldsIntoTheFilter) {
  const auto provider = only_by_detour("folded", make_cpu_direct_provider(), make_folded_detour(compiler));
  std::vector<KernelCase> cases;
  for (const char* text :
       {"n2c6h8w6_k16r3s3_pad1_pre:up2hw_bias+residual+silu_xof7_yof20",
        "n1c4d4h6w4_k6t3r3s2_pad2x1x0_padend0x1x1_g2_bf16_nchw_pre:affine+relu+up2dhw_const",
        "n2c3d3h5w8_k3t2r3s5_pad1x2x4_dil1x2x1_g3_fp64_pre:up2w_stats", "n1c8h2w2_k4r1s1_fp32_pre:up2hw_const"})
    cases.push_back({provider.get(), parse_problem(text).problem, "folded loops"});
  for (const auto& [own, problem, config] : cases) own->prepare(problem, {&config, 1});
  expect_cases_to_verify(rig, cases);
  for (const char* text : {"n1c4h8w8_k4r3s3", "n1c4h8w8_k4r3s3_stride2x1_pre:up2w", "n1c4h8w8_k4r3s3_dil2_pre:up2hw",
                           "n1c4h8w8_k4r3s3_pad3_pre:up2hw"})
    EXPECT_THROW(provider->propose(parse_problem(text).problem, Effort::quick), Unsupported) << text;
}

TEST_F(Emulated, AConstantFilterIsCopiedOnceAndNotOnEveryCall) {
  const auto hopper = take_named(make_own_providers(imagined_gpu(90), compiler), "hopper");
  const std::string config = "flipped tile_m=64 tile_n=16 tile_c=16 warpgroups=1 stages=2";
  const Problem problem = parse_problem("n1c16h5w5_k16r3s3_dgrad_const").problem;
  const auto plan = hopper->plan(problem, config);
  EXPECT_EQ(plan->info().workspace_bytes, 0);
  EXPECT_EQ(plan->info().prepared_bytes, problem.w_bytes());
  ASSERT_EQ(rig.verify(problem, *plan).fault, "");
  Operands operands = rig.arena.operands(0);
  const auto expected = rig.download(operands.x, problem.x_bytes());
  operands.w = nullptr;
  rig.backend->set_bytes(operands.x, kNanByte, problem.x_bytes());
  plan->launch(operands, nullptr);
  EXPECT_EQ(rig.download(operands.x, problem.x_bytes()), expected);
}

TEST_F(Emulated, ABrokenKernelIsCaught) {
  const auto fault_of = [&](const std::string& body) {
    const Kernel kernel(
        compiler.compile(include_line("kernels/device/barriers.cuh") +
                         "extern \"C\" __global__ void convolve() { const u32 start = shared_address(shared_memory);" +
                         body + "}"),
        "convolve");
    return error_of<DeviceFault>([&] { kernel.launch({.threads = 64, .shared_bytes = 8}, nullptr); });
  };
  EXPECT_EQ(
      fault_of("if (threadIdx.x == 0) init_barrier(start, 65); __syncthreads(); arrive(start); wait_for(start, 0);"),
      "every thread waits for another");
  EXPECT_EQ(fault_of("shared_memory[8] = 1;"), "a write past the end of shared memory");
  EXPECT_EQ(
      fault_of("if (threadIdx.x == 0) init_barrier(start, 64); __syncthreads(); arrive(start); wait_for(start, 0);"),
      "(no error)");
}

}  // namespace
}  // namespace convtune
