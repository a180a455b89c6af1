// The runner's copies of under-aligned operands, which only a GPU gets. runtime_test.cpp stands in for CUDA's copies.
#include "runtime/runner.hpp"

#include <gmock/gmock.h>
#include <sys/mman.h>

#include "providers/cpu.hpp"
#include "runtime/adapters.hpp"
#include "runtime/stepped_problems.hpp"
#include "support/random_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

/// The CPU's loops, as particular about pointers as a GPU's kernels are.
class ParticularPlan : public Plan {
 public:
  ParticularPlan(const Problem& problem, std::unique_ptr<Plan> loops)
      : Plan({.workspace_bytes = loops->info().workspace_bytes,
              .alignment_bytes = 64,
              .prepared_bytes = loops->info().prepared_bytes}),
        tensors_(tensors_of(problem)),
        loops_(std::move(loops)) {}

  void launch(const Operands& operands, CUstream_st* stream) const override {
    for (const Tensor tensor : tensors_) expect_aligned(pointer_to(operands, tensor));
    expect_aligned(operands.workspace);
    loops_->launch(operands, stream);
  }

  void prepare_filter(const Operands& operands, CUstream_st* stream) const override {
    expect_aligned(operands.w);
    loops_->prepare_filter(operands, stream);
  }

 private:
  static void expect_aligned(const void* pointer) { EXPECT_EQ(reinterpret_cast<std::uintptr_t>(pointer) % 64, 0); }

  std::vector<Tensor> tensors_;
  std::unique_ptr<Plan> loops_;
};

std::unique_ptr<Plan> direct_loops(const Problem& problem) {
  return make_cpu_direct_provider()->plan(problem, "loops");
}

Runner particular_runner(const Problem& problem) {
  auto loops =
      problem.pass == Pass::fwd ? make_cpu_im2col_provider()->plan(problem, "block=16") : direct_loops(problem);
  return {problem, imagined_gpu(90), std::make_unique<ParticularPlan>(problem, std::move(loops))};
}

class RunnerAsPlan : public Plan {
 public:
  explicit RunnerAsPlan(const Runner& runner)
      : Plan({.workspace_bytes = runner.workspace_bytes(), .prepared_bytes = runner.info().prepared_bytes}),
        runner_(runner) {}

  void launch(const Operands& operands, CUstream_st* stream) const override {
    runner_.run(operands, info().workspace_bytes, stream, info().prepared_bytes);
  }
  void prepare_filter(const Operands& operands, CUstream_st* stream) const override {
    runner_.prepare(operands, info().workspace_bytes, stream, info().prepared_bytes);
  }

 private:
  const Runner& runner_;
};

TEST(Runner, CopiesEveryRoleOrFallsBackAndSparesTheChannelsBesideASlice) {
  Rig rig({});
  for (const Problem& problem : stepped_problems(2, 30)) {
    SCOPED_TRACE(to_text(problem));
    Runner runner = particular_runner(problem);
    const auto expect_to_verify = [&](const std::vector<Tensor>& shifted) {
      EXPECT_EQ(rig.verify(problem, ShiftedPlan(RunnerAsPlan(runner), problem, *rig.backend, shifted)).fault, "");
    };
    expect_to_verify(inputs_of(problem));
    expect_to_verify(outputs_of(problem));
    runner.forgo_copies(direct_loops(problem));
    expect_to_verify({Tensor::w});
  }
}

TEST(Runner, NeedsAWorkspaceToPrepareOnlyAnUnderAlignedFilter) {
  const Runner runner = particular_runner(parse_problem("n1c1h1w4_k1r1s1_fp64_const").problem);
  alignas(64) std::array<double, 24> memory{3, 5};
  const auto prepare = [&](double* w, double* workspace) {
    return error_of([&] { runner.prepare({.w = w, .workspace = workspace, .prepared = &memory[8]}, 64, nullptr, 8); });
  };
  EXPECT_EQ(prepare(memory.data(), nullptr), "(no error)");
  EXPECT_EQ(memory[8], 3);
  EXPECT_THAT(prepare(&memory[1], nullptr), testing::HasSubstr("preparing an under-aligned filter needs 64"));
  EXPECT_THAT(prepare(&memory[1], &memory[8]), testing::HasSubstr("the workspace overlaps prepared"));
  EXPECT_EQ(prepare(&memory[1], &memory[16]), "(no error)");
  EXPECT_EQ(memory[8], 5);
}

TEST(Runner, CopiesRunsThatAreFurtherApartThanCudasLargestPitch) {
  constexpr std::size_t step = std::size_t{1} << 31;
  void* pages = mmap(nullptr, step + 8, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  auto* first = static_cast<char*>(pages);
  std::ranges::copy(std::string_view("abc....."), first);
  std::ranges::copy(std::string_view("def....."), first + step);
  Footprint{{2, 2, step}}.copy_on_gpu(first + 4, first, nullptr);
  EXPECT_EQ(std::string(first, 8) + std::string(first + step, 8), "abc.ab..def.de..");
  munmap(pages, step + 8);
}

}  // namespace
}  // namespace convtune
