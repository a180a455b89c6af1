#include <gtest/gtest.h>

#include "support/eight_bit_cases.hpp"
#include "support/setting_cases.hpp"

namespace convtune {
namespace {

/// The verifier's tensors lie in one allocation, where memcheck sees no overrun. So the plan runs again on allocations
/// of the exact sizes, and must give the same bits.
void expect_same_bits_in_tight_memory(Rig& rig, const Problem& problem, const Plan& plan) {
  const Operands verified = rig.arena.operands(0);
  std::vector<Buffer> buffers;
  const auto allocate = [&](std::int64_t bytes) { return buffers.emplace_back(rig.backend->allocate(bytes)).get(); };
  Operands tight{.workspace = allocate(plan.info().workspace_bytes), .prepared = allocate(plan.info().prepared_bytes)};
  for (const Tensor tensor : tensors_of(problem)) pointer_to(tight, tensor) = allocate(bytes_of(problem, tensor));
  for (const Tensor tensor : tensors_of(problem))
    rig.backend->copy(pointer_to(tight, tensor), pointer_to(verified, tensor), bytes_of(problem, tensor));
  for (const Tensor output : outputs_of(problem)) {
    // Zeros, but the channels beside a slice stay as they were.
    rig.backend->run(type_of(problem, output), task_on(problem, tight, output, Task::Kind::fill));
  }
  plan.prepare_filter(tight, rig.backend->stream());
  plan.launch(tight, rig.backend->stream());
  for (const Tensor output : outputs_of(problem)) {
    EXPECT_TRUE(rig.download(pointer_to(tight, output), bytes_of(problem, output)) ==
                rig.download(pointer_to(verified, output), bytes_of(problem, output)));
  }
}

void expect_right_and_repeatable(Rig& rig, const std::vector<KernelCase>& cases) {
  expect_cases_to_verify(rig, cases, [&](const Problem& problem, const Plan& plan) {
    expect_same_bits_in_tight_memory(rig, problem, plan);
    EXPECT_TRUE(Verifier(*rig.backend, rig.arena).is_repeatable(plan, 10));
  });
}

/// On any other GPU, a family that takes no problem fails its tests.
bool is_made_for(const std::string& family, const Device& device) {
  return family == "hopper" ? device.capability == 90 : device.capability >= 80;
}

class GpuFamily : public testing::TestWithParam<std::string> {};

TEST_P(GpuFamily, MatchesTheReferenceOnRandomProblems) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (!is_made_for(GetParam(), rig.device)) GTEST_SKIP() << GetParam() << " is not for " << rig.device.name;
  FamilyCases family(GetParam(), rig.device, rig.compiler);
  const auto cases = family.draw(random_case_count(500), 2e9);
  expect_cases_to_verify(rig, cases, [&](const Problem& problem, const Plan& plan) {
    expect_same_bits_in_tight_memory(rig, problem, plan);
  });
}

TEST_P(GpuFamily, GivesTheSameBitsOnAHundredRuns) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (!is_made_for(GetParam(), rig.device)) GTEST_SKIP() << GetParam() << " is not for " << rig.device.name;
  FamilyCases family(GetParam(), rig.device, rig.compiler);
  const auto cases = family.draw(random_case_count(500) / 20 + 1, 2e9);
  expect_cases_to_verify(rig, cases, [&](const Problem& /*problem*/, const Plan& plan) {
    EXPECT_TRUE(plan.info().deterministic);
    EXPECT_TRUE(Verifier(*rig.backend, rig.arena).is_repeatable(plan, 100));
  });
}

TEST(GpuKernels, EveryPathMatchesTheReference) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  expect_kernel_paths_to_verify(rig, rig.device, rig.compiler);
}

TEST(GpuKernels, EveryEightBitPathMatchesTheReference) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  expect_kernel_paths_to_verify(rig, rig.device, rig.compiler, kEightBitPaths);
  expect_deep_fp8_sums_to_stay_accurate(rig, rig.device, rig.compiler);
}

TEST(GpuEightBits, MatchTheReferenceOnRandomProblemsWithTheSameBitsEachTime) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability < 80) GTEST_SKIP() << "needs compute capability 8.0";
  for (const char* family : {"hopper", "tiled"}) {
    if (!is_made_for(family, rig.device)) continue;
    const auto provider = take_named(make_own_providers(rig.device, rig.compiler), family);
    expect_right_and_repeatable(rig, draw_eight_bit_cases(*provider, random_case_count(500) / 4 + 1, 2e9));
  }
}

TEST(GpuEightBits, HaveCeilings) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability < 89) GTEST_SKIP() << "needs compute capability 8.9";
  for (const DataType type : {DataType::fp8, DataType::int8}) EXPECT_GT(rig.backend->measure_ceilings(type).tflops, 0);
}

TEST(GpuHopper, GradientsByHalosMatchTheReferenceOnRandomProblems) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  const auto hopper = take_named(make_families(rig.device, rig.compiler), "hopper");
  expect_right_and_repeatable(rig, draw_halo_gradients(*hopper, random_case_count(500) / 2 + 1, 2e9));
}

TEST(GpuDepthwise, SlidingFiltersMatchTheReferenceOnRandomProblems) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (!is_made_for("depthwise", rig.device)) GTEST_SKIP() << "depthwise is not for " << rig.device.name;
  const auto depthwise = take_named(make_families(rig.device, rig.compiler), "depthwise");
  expect_right_and_repeatable(rig, draw_sliding_cases(*depthwise, random_case_count(500) / 2 + 1, 2e9));
}

/// A block that ends while its partner's arrivals are on their way lets another take over its shared memory, which
/// shows only now and then.
TEST(GpuHopper, PairsThatShareAMultiprocessorSurviveManyLaunches) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  const auto hopper = take_named(make_families(rig.device, rig.compiler), "hopper");
  const auto pair_of = [&](const char* text, const std::string& config) {
    return KernelCase{hopper.get(), parse_problem(text).problem, "tile_m=128 " + config + " resident=1 multicast=2"};
  };
  const std::vector cases{pair_of("n32c96h56w56_k24r1s1", "tile_n=16 tile_c=32 warpgroups=2 stages=6 blocks=3"),
                          pair_of("n32c64h56w56_k64r1s1", "tile_n=16 warpgroups=2 stages=5 blocks=2"),
                          pair_of("n32c16h112w112_k96r1s1", "tile_n=48 tile_c=16 warpgroups=2 stages=16 blocks=2")};
  expect_cases_to_verify(rig, cases, [&](const Problem& /*problem*/, const Plan& plan) {
    const Recording launches = rig.backend->record([&] {
      for (int i = 0; i < kMaxLaunches; ++i) plan.launch(rig.arena.operands(0), rig.backend->stream());
    });
    rig.backend->time_us(launches, static_cast<int>(random_case_count(500)), L2Mode::cold);
    EXPECT_TRUE(Verifier(*rig.backend, rig.arena).is_repeatable(plan, 10));
  });
}

/// Four million products in each sum. Left to the tensor cores alone, they come out 1.7% short.
TEST(GpuLargeTensors, AVeryLongSumStaysAccurate) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (!is_made_for("tiled", rig.device)) GTEST_SKIP() << "tiled is not for " << rig.device.name;
  const auto tiled = take_named(make_families(rig.device, rig.compiler), "tiled");
  const Problem problem = parse_problem("n1c2048h1w48127_k1r1s2048_tf32_nchw").problem;
  EXPECT_EQ(rig.verify(problem, *tiled->plan(problem, tiled->rank(problem, 1).at(0))).fault, "");
}

TEST(GpuLargeTensors, FamiliesIndexPastTwoToThe31) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.backend->free_bytes() < std::int64_t{40} << 30) GTEST_SKIP() << "needs 40 GiB of GPU memory";
  std::set<std::string> checked;
  for (const char* text : {"n9c16h4096w4096_k16r3s1_pad1x0", "n5c16h4096w4096_k16r1s1_pre:affine_stats_yof32",
                           "n9c16h4096w4096_k16r3s1_pad1x0_nchw_bias+residual", "n9c16h4096w4096_k16r3s1_pad1x0_g16",
                           "n9c3h4096w4096_k16r3s1_pad1x0", "n9c16h4096w4096_k2r3s1_pad1x0",
                           "n9c16h4096w4096_k16r5s5_pad2_g16_nchw", "n3c16d3h4096w4096_k16t1r2s2_stride1x2x2_dgrad",
                           "n9c16h4096w4096_k16r1s1_wgrad", "n9c3h4096w4096_k16r1s1_nchw"}) {
    const Problem problem = parse_problem(text).problem;
    for (const auto& provider : make_own_providers(rig.device, rig.compiler)) {
      if (provider->info().name == "im2col") continue;  // its workspace alone would take 14 GiB more
      for (const auto& config : first_configs(*provider, problem)) {
        EXPECT_EQ(rig.verify(problem, *provider->plan(problem, config)).fault, "") << text << " " << config;
        checked.insert(provider->info().name);
      }
    }
  }
  for (const std::string& family : family_names())
    EXPECT_EQ(checked.contains(family), family != "im2col" && is_made_for(family, rig.device)) << family;
}

INSTANTIATE_TEST_SUITE_P(All, GpuFamily, testing::ValuesIn(family_names()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace convtune
