#include <gtest/gtest.h>

#include <cstdlib>

#include "core/problem_text.hpp"
#include "providers/providers.hpp"
#include "support/awkward_problems.hpp"
#include "support/gpu.hpp"
#include "support/rig.hpp"

namespace convtune {
namespace {

/// compute-sanitizer runs ask for fewer.
std::size_t random_problem_count() {
  const char* count = std::getenv("CONVTUNE_TEST_PROBLEMS");
  return count == nullptr ? 500 : std::stoul(count);
}

std::vector<std::string> family_names() {
  Compiler compiler(90, {});
  std::vector<std::string> names;
  for (const auto& family : make_families(imagined_gpu(90), compiler)) names.push_back(family->info().name);
  return names;
}

std::unique_ptr<KernelFamily> family_named(const std::string& name, const Device& device, Compiler& compiler) {
  auto families = make_families(device, compiler);
  return std::move(*std::ranges::find(families, name, [](const auto& family) { return family->info().name; }));
}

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
  const Buffer x = rig.backend->allocate(problem.x_bytes());
  const Buffer w = rig.backend->allocate(problem.w_bytes());
  const Buffer y = rig.backend->allocate(problem.y_bytes());
  const Buffer workspace = rig.backend->allocate(plan.info().workspace_bytes);
  rig.backend->copy(x.get(), verified.x, problem.x_bytes());
  rig.backend->copy(w.get(), verified.w, problem.w_bytes());
  plan.launch({x.get(), w.get(), y.get(), workspace.get()}, rig.backend->stream());
  EXPECT_TRUE(rig.download(y.get(), problem.y_bytes()) == rig.download(verified.y, problem.y_bytes()));
}

class GpuFamily : public testing::TestWithParam<std::string> {};

TEST_P(GpuFamily, MatchesTheReferenceOnRandomProblems) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  // On an imagined small GPU, small problems too give each persistent block many tiles.
  std::vector<std::unique_ptr<KernelFamily>> families;
  for (const int multiprocessors : {rig.device.multiprocessors, 2, 6}) {
    Device device = rig.device;
    device.multiprocessors = multiprocessors;
    families.push_back(family_named(GetParam(), device, rig.compiler));
  }
  struct Case {
    KernelFamily* family;
    Problem problem;
    std::string config;
  };
  AwkwardProblems problems(1, 2e9);
  RandomValues random(2);
  std::vector<Case> cases;
  for (int drawn = 0; cases.size() < random_problem_count(); ++drawn) {
    if (drawn == 20'000 && cases.empty()) GTEST_SKIP() << GetParam() << " takes no problem on " << rig.device.name;
    Case made{families[cases.size() % families.size()].get(), problems.next()};
    // Half of the configurations are among those that a search would try, and half are any at all.
    const auto configs = configs_or_none(*made.family, made.problem, cases.size() % 2 == 0 ? 16 : SIZE_MAX);
    if (configs.empty()) continue;
    made.config = configs[static_cast<std::size_t>(random.between(0, std::ssize(configs) - 1))];
    made.family->prepare(made.problem, {&made.config, 1});
    cases.push_back(std::move(made));
  }
  for (const auto& [family, problem, config] : cases) {
    SCOPED_TRACE(to_text(problem) + " " + config);
    try {
      const auto plan = family->plan(problem, config);
      const Verdict verdict = rig.verify(problem, *plan);
      EXPECT_EQ(verdict.fault, "");
      EXPECT_EQ(verdict.coverage, Coverage::full);
      if (verdict.fault.empty()) expect_same_bits_in_tight_memory(rig, problem, *plan);
    } catch (const Unsupported& error) {
      ADD_FAILURE() << error.what();
    } catch (const DeviceFault& error) {
      FAIL() << error.what();
    }
  }
  RecordProperty("problems", static_cast<int>(cases.size()));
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
    for (const char* text : {"n1c256h14w14_k256r3s3_pad1", "n1c64h28w28_k64r1s1", "n8c64h56w56_k64r3s3_pad1",
                             "n4c96h28w28_k96r3s3_pad1_g96", "n4c128h28w28_k128r3s3_pad1_g16"}) {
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
