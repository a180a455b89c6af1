#include <gtest/gtest.h>

#include "support/kernel_paths.hpp"

namespace convtune {
namespace {

/// Of each route that the provider has, the one that it ranks first.
std::vector<std::string> first_configs(Provider& provider, const Problem& problem) {
  std::map<std::string, std::string> by_route;
  try {
    for (const auto& proposal : provider.propose(problem, Effort::quick))
      by_route.emplace(proposal.config.substr(0, proposal.config.find('=')), proposal.config);
  } catch (const Unsupported&) {
    return {};
  }
  std::vector<std::string> configs;
  for (const auto& [route, config] : by_route) configs.push_back(config);
  provider.prepare(problem, configs);
  return configs;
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
  rig.arena.reserve_workspace(plan.info().workspace_bytes);
  const Operands first = rig.arena.operands(0);
  const Tensor written = output_of(problem.pass);
  const Tensor read = written == Tensor::y ? Tensor::x : Tensor::y;
  const Buffer other = rig.backend->allocate(problem.y_bytes());
  const std::array<void*, 2> outputs{pointer_to(first, written), other.get()};
  const auto run_chain = [&](bool waits) {
    Operands link = first;
    for (std::size_t i = 0; i < 7; ++i) {
      pointer_to(link, written) = outputs.at(i % 2);
      plan.launch(link, rig.backend->stream());
      pointer_to(link, read) = link.residual = outputs.at(i % 2);
      if (waits) rig.backend->synchronize();
    }
  };
  run_chain(true);
  const auto expected = rig.download(outputs[0], problem.y_bytes());
  const Recording chain = rig.backend->record([&] { run_chain(false); });
  ASSERT_TRUE(chain);
  for (int repeat = 0; repeat < 10; ++repeat) {
    for (void* output : outputs) rig.backend->set_bytes(output, 0xff, problem.y_bytes());
    chain();
    ASSERT_TRUE(rig.download(outputs[0], problem.y_bytes()) == expected);
  }
}

TEST(GpuDependentLaunch, ChainedConvolutionsWaitForEachOther) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  std::set<std::string> chained;
  for (const auto& provider : make_own_providers(rig.device, rig.compiler)) {
    // Each has an output of its input's size.
    for (const char* text :
         {"n1c256h14w14_k256r3s3_pad1", "n1c64h28w28_k64r1s1", "n8c64h56w56_k64r3s3_pad1_bias+residual",
          "n4c96h28w28_k96r3s3_pad1_g96", "n4c128h28w28_k128r3s3_pad1_g16_dgrad", "n2c64h28w28_k64r3s3_pad1_fp32_nchw",
          "n2c64h28w28_k64r3s3_pad1_nchw", "n8c4h64w64_k16r3s3_pad1_stride2_residual", "n8c8h64w64_k8r3s3_pad1",
          "n4c1h200w200_k1r9s9_pad4"}) {
      const Problem problem = parse_problem(text).problem;
      for (const auto& proposed : first_configs(*provider, problem)) {
        const std::string config = proposed.substr(0, proposed.find(" overlap=0"));
        SCOPED_TRACE(std::string(text) + " " + config);
        const auto plan = provider->plan(problem, config);
        if (!plan->info().dependent_launch) continue;
        expect_chain_to_hold(rig, problem, *plan);
        chained.insert(provider->info().name);
      }
    }
  }
  EXPECT_EQ(chained.size(), family_names().size() - 1) << "all but im2col";
}

TEST(GpuLargeTensors, FamiliesIndexPastTwoToThe31) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.backend->free_bytes() < std::int64_t{40} << 30) GTEST_SKIP() << "needs 40 GiB of GPU memory";
  for (const char* text : {"n9c16h4096w4096_k16r3s1_pad1x0", "n9c16h4096w4096_k16r3s1_pad1x0_nchw_bias+residual",
                           "n9c16h4096w4096_k16r3s1_pad1x0_g16", "n9c3h4096w4096_k16r3s1_pad1x0",
                           "n9c16h4096w4096_k2r3s1_pad1x0", "n9c16h4096w4096_k16r5s5_pad2_g16_nchw"}) {
    const Problem problem = parse_problem(text).problem;
    for (const auto& provider : make_own_providers(rig.device, rig.compiler)) {
      if (provider->info().name == "im2col") continue;  // its workspace alone would take 14 GiB more
      for (const auto& config : first_configs(*provider, problem)) {
        EXPECT_EQ(rig.verify(problem, *provider->plan(problem, config)).fault, "") << text << " " << config;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, GpuFamily, testing::ValuesIn(family_names()),
                         [](const auto& named) { return named.param; });

}  // namespace
}  // namespace convtune
