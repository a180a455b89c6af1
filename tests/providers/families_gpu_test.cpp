#include <gtest/gtest.h>

#include "support/kernel_paths.hpp"

namespace convtune {
namespace {

std::vector<std::string> configs_or_none(const KernelFamily& family, const Problem& problem, std::size_t count) {
  try {
    return family.rank(problem, count);
  } catch (const Unsupported&) {
    return {};
  }
}

/// The verifier's tensors lie in one allocation, where memcheck sees no overrun. So the plan runs again on allocations
/// of the exact sizes, and must give the same bits.
void expect_same_bits_in_tight_memory(Rig& rig, const Problem& problem, const Plan& plan) {
  const Operands verified = rig.arena.operands(0);
  std::vector<Buffer> buffers;
  const auto allocate = [&](std::int64_t bytes) { return buffers.emplace_back(rig.backend->allocate(bytes)).get(); };
  Operands tight{.workspace = allocate(plan.info().workspace_bytes)};
  for (const Tensor tensor : tensors_of(problem)) pointer_to(tight, tensor) = allocate(bytes_of(problem, tensor));
  for (const Tensor input : inputs_of(problem))
    rig.backend->copy(pointer_to(tight, input), pointer_to(verified, input), bytes_of(problem, input));
  plan.launch(tight, rig.backend->stream());
  const Tensor output = output_of(problem.pass);
  EXPECT_TRUE(rig.download(pointer_to(tight, output), bytes_of(problem, output)) ==
              rig.download(pointer_to(verified, output), bytes_of(problem, output)));
}

class GpuFamily : public testing::TestWithParam<std::string> {};

TEST_P(GpuFamily, MatchesTheReferenceOnRandomProblems) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  FamilyCases family(GetParam(), rig.device, rig.compiler);
  const auto cases = family.draw(random_case_count(500), 2e9);
  if (cases.empty()) GTEST_SKIP() << GetParam() << " takes no problem on " << rig.device.name;
  expect_cases_to_verify(rig, cases, [&](const Problem& problem, const Plan& plan) {
    expect_same_bits_in_tight_memory(rig, problem, plan);
  });
}

TEST_P(GpuFamily, GivesTheSameBitsOnAHundredRuns) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  FamilyCases family(GetParam(), rig.device, rig.compiler);
  const auto cases = family.draw(random_case_count(500) / 20 + 1, 2e9);
  if (cases.empty()) GTEST_SKIP() << GetParam() << " takes no problem on " << rig.device.name;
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

/// Each launch reads what the one before wrote, and overwrites what that one read. Run back to back, where they may
/// overlap, they must give the bits that they give one at a time.
void expect_chain_to_hold(Rig& rig, const Problem& problem, const Plan& plan) {
  rig.arena.load(problem, 1);
  const Operands first = rig.arena.operands(0);
  const Buffer other = rig.backend->allocate(problem.y_bytes());
  const std::array<void*, 2> outputs{first.y, other.get()};
  const auto run_chain = [&](bool waits) {
    for (std::size_t i = 0; i < 7; ++i) {
      plan.launch({i == 0 ? first.x : outputs.at((i + 1) % 2), first.w, outputs.at(i % 2), first.workspace},
                  rig.backend->stream());
      if (waits) rig.backend->synchronize();
    }
  };
  run_chain(true);
  const auto expected = rig.download(first.y, problem.y_bytes());
  const Recording chain = rig.backend->record([&] { run_chain(false); });
  ASSERT_TRUE(chain);
  for (int repeat = 0; repeat < 10; ++repeat) {
    for (void* output : outputs) rig.backend->set_bytes(output, 0xff, problem.y_bytes());
    chain();
    ASSERT_TRUE(rig.download(first.y, problem.y_bytes()) == expected);
  }
}

class NoTrials : public TrialMemory {
  Operands lend(std::int64_t /*workspace_bytes*/) override { return {}; }
};

TEST(GpuDependentLaunch, ChainedConvolutionsWaitForEachOther) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  int chained = 0;
  for (const auto& family : make_families(rig.device, rig.compiler)) {
    for (const char* text :
         {"n1c256h14w14_k256r3s3_pad1", "n1c64h28w28_k64r1s1", "n8c64h56w56_k64r3s3_pad1",
          "n4c96h28w28_k96r3s3_pad1_g96", "n4c128h28w28_k128r3s3_pad1_g16", "n2c64h28w28_k64r3s3_pad1_nchw"}) {
      const Problem problem = parse_problem(text).problem;
      Feedback feedback;
      for (const auto& config : configs_or_none(*family, problem, 3))
        feedback.measured.push_back({.config = config, .status = Status::ok});
      std::vector<std::string> configs = configs_or_none(*family, problem, 3);
      NoTrials memory;
      for (const auto& variant : family->refine(problem, Effort::quick, feedback, memory))
        configs.push_back(variant.config);
      family->prepare(problem, configs);
      for (const auto& config : configs) {
        SCOPED_TRACE(std::string(text) + " " + config);
        const auto plan = family->plan(problem, config);
        if (!plan->info().dependent_launch) continue;
        expect_chain_to_hold(rig, problem, *plan);
        ++chained;
      }
    }
  }
  if (rig.device.capability != 90) GTEST_SKIP() << "no family uses dependent launch on " << rig.device.name;
  EXPECT_GE(chained, 18);
}

TEST(GpuLargeTensors, FamiliesIndexPastTwoToThe31) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.backend->free_bytes() < std::int64_t{20} << 30) GTEST_SKIP() << "needs 20 GiB of GPU memory";
  for (const char* text : {"n9c16h4096w4096_k16r3s1_pad1x0", "n9c16h4096w4096_k16r3s1_pad1x0_nchw",
                           "n9c16h4096w4096_k16r3s1_pad1x0_g16"}) {
    const Problem problem = parse_problem(text).problem;
    for (const auto& family : make_families(rig.device, rig.compiler)) {
      if (family->info().name == "im2col") continue;  // its workspace alone would take 14 GiB more
      for (const auto& config : configs_or_none(*family, problem, 1)) {
        EXPECT_EQ(rig.verify(problem, *family->plan(problem, config)).fault, "") << text << " " << config;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, GpuFamily, testing::ValuesIn(family_names()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace convtune
