// A kernel that starts before the one ahead of it has ended must touch nothing until that one has.
#include <gmock/gmock.h>

#include <set>

#include "kernels/source.hpp"
#include "support/random_cases.hpp"
#include "support/throws.hpp"

namespace convtune {
namespace {

/// Each has an output of its input's size.
constexpr std::array kChainedProblems{"n1c256h14w14_k256r3s3_pad1_bias",
                                      "n1c64h28w28_k64r1s1_scale+bias+stats",
                                      "n8c64h56w56_k64r3s3_pad1_bias+residual",
                                      "n4c96h28w28_k96r3s3_pad1_g96_bias",
                                      "n4c128h28w28_k128r3s3_pad1_g16_dgrad_bias",
                                      "n4c128h28w28_k128r3s3_pad1_g16_bias",
                                      "n2c64h28w28_k64r3s3_pad1_fp32_nchw_bias",
                                      "n2c64h28w28_k64r3s3_pad1_nchw_pre:affine+relu_bias",
                                      "n8c4h64w64_k16r3s3_pad1_stride2_bias+residual",
                                      "n8c8h64w64_k8r3s3_pad1_bias",
                                      "n4c1h200w200_k1r9s9_pad4_bias",
                                      "n1c32d4h16w16_k32t3r3s3_pad1_bias",
                                      "n4c32h14w14_k128r2s2_stride2_dgrad_bias",
                                      "n4c32h28w28_k32r3s3_pad1_g32_nchw_bias",
                                      "n4c16h27w27_k16r1s1_nchw_bias",
                                      "n4c64h32w32_k64r3s3_pad1_dgrad_bias",
                                      "n8c64h32w32_k64r3s3_pad1_wgrad",
                                      "n8c32h28w28_k32r3s3_pad1_g32_wgrad"};

/// The worst predecessor there can be: it lets the next kernel start at once, and writes only after a long wait.
constexpr const char* kLateWriterSource = R"(
struct Rewrite { char* target; const char* source; long long bytes; };
struct Rewrites { Rewrite at[16]; };
extern "C" __global__ void convolve(const __grid_constant__ Rewrites all) {
  release_successor();
  for (const long long start = clock64(); clock64() - start < 500000;) {}
  for (const Rewrite& one : all.at) {
    for (long long i = blockIdx.x * blockDim.x + threadIdx.x; i < one.bytes; i += gridDim.x * blockDim.x)
      one.target[i] = one.source == nullptr ? -1 : one.source[i];
  }
})";

struct Rewrite {
  void* target;
  const void* source;  ///< null for NaNs
  std::int64_t bytes;
};

/// Seven launches, each of which reads what the one before wrote, and overwrites what that one read. Weight gradients
/// share only their workspace, and the first keeps its output, since no other depends on it.
class Chain {
 public:
  Chain(Rig& rig, const Problem& problem, const Plan& plan) : rig_(rig), problem_(problem), plan_(plan) {
    rig.arena.load(problem, 1);
    rig.arena.reserve_for(plan.info());
    for (const Tensor tensor : tensors_of(problem)) pointer_to(live_, tensor) = allocate(bytes_of(problem, tensor));
    live_.workspace = rig.arena.operands(0).workspace;
    other_output_ = allocate(bytes_of(problem, output_of(problem.pass)));
  }

  /// Whether, back to back in a graph, they give the bits that they give one at a time. The first follows a kernel that
  /// rewrites every input, the filter and the bias too, and spoils the outputs and the workspace.
  bool holds() {
    run(true);
    const auto expected = outputs();
    const Recording chain = rig_.backend->record([&] { run(false); });
    EXPECT_TRUE(chain);
    for (int repeat = 0; chain && repeat < 5; ++repeat) {
      chain();
      if (outputs() != expected) return false;
    }
    return true;
  }

 private:
  void* allocate(std::int64_t bytes) { return buffers_.emplace_back(rig_.backend->allocate(bytes)).get(); }

  void rewrite_late() {
    std::array<Rewrite, 16> all{{{live_.workspace, nullptr, plan_.info().workspace_bytes}}};
    std::size_t count = 1;
    for (const Tensor output : outputs_of(problem_))
      all.at(count++) = {pointer_to(live_, output), nullptr, bytes_of(problem_, output)};
    for (const Tensor input : inputs_of(problem_)) {
      rig_.backend->set_bytes(pointer_to(live_, input), kNanByte, bytes_of(problem_, input));
      all.at(count++) = {pointer_to(live_, input), pointer_to(rig_.arena.operands(0), input),
                         bytes_of(problem_, input)};
    }
    writer_->launch({.grid = 32, .threads = 256}, rig_.backend->stream(), all);
  }

  void run(bool waits) {
    const Tensor written = output_of(problem_.pass);
    rewrite_late();
    Operands link = live_;
    for (int i = 0; i < 7; ++i) {
      if (waits) rig_.backend->synchronize();
      const bool writes_live = problem_.pass == Pass::wgrad ? i == 0 : i % 2 == 0;
      pointer_to(link, written) = writes_live ? pointer_to(live_, written) : other_output_;
      plan_.launch(link, rig_.backend->stream());
      if (problem_.pass == Pass::wgrad) continue;
      pointer_to(link, input_of(problem_.pass)) = link.residual = pointer_to(link, written);
    }
  }

  std::vector<std::vector<char>> outputs() {
    std::vector<std::vector<char>> all;
    if (problem_.pass == Pass::wgrad) all.push_back(rig_.download(other_output_, problem_.w_bytes()));
    for (const Tensor output : outputs_of(problem_))
      all.push_back(rig_.download(pointer_to(live_, output), bytes_of(problem_, output)));
    return all;
  }

  Rig& rig_;
  const Problem& problem_;
  const Plan& plan_;
  std::shared_ptr<const Kernel> writer_ =
      rig_.compiler.kernel(include_line("kernels/device/dependent_launch.cuh") + kLateWriterSource);
  std::vector<Buffer> buffers_;
  Operands live_;
  void* other_output_;
};

std::string with_overlap(std::string config) {
  constexpr std::string_view off = " overlap=0";
  if (const auto at = config.find(off); at != std::string::npos) config.erase(at, off.size());
  return config;
}

TEST(GpuDependentLaunch, ChainedConvolutionsWaitForEachOther) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  const Providers providers = make_own_providers(rig.device, rig.compiler);
  std::vector<KernelCase> cases;
  for (const auto& provider : providers) {
    for (const char* text : kChainedProblems) {
      const Problem problem = parse_problem(text).problem;
      for (const auto& config : first_configs(*provider, problem))
        cases.push_back({provider.get(), problem, with_overlap(config)});
    }
  }
  std::set<std::string> chained;
  for (const auto& [provider, problem, config] : cases) {
    const auto plan = provider->plan(problem, config);
    if (!plan->info().dependent_launch) continue;
    EXPECT_TRUE(Chain(rig, problem, *plan).holds()) << to_text(problem) << " " << config;
    chained.insert(provider->info().name);
  }
  EXPECT_EQ(chained.size(), family_names().size() - 1) << "all but im2col";
}

/// The negative control: each family's own kernel, with nothing changed but that it does not wait.
TEST(GpuDependentLaunch, AKernelThatDoesNotWaitBreaksTheChain) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability != 90) GTEST_SKIP() << "needs compute capability 9.0";
  Cubins impatient;
  Compiler compiler(90, {}, {}, {.bundled = &impatient});
  std::set<std::string> broken;
  for (const auto& family : make_families(rig.device, compiler)) {
    for (const char* text : kChainedProblems) {
      const Problem problem = parse_problem(text).problem;
      std::string config;
      if (error_of<Unsupported>([&] { config = family->rank(problem, 1).at(0); }) != "(no error)") continue;
      const std::string source = family->source(problem, config);
      impatient[compiler.key_of(source)] = rig.compiler.compile(include_line("kernels/device/dependent_launch.cuh") +
                                                                "#define wait_for_predecessor()\n" + source);
      EXPECT_FALSE(Chain(rig, problem, *family->plan(problem, config)).holds()) << text << " " << config;
      broken.insert(family->info().name);
      break;
    }
  }
  EXPECT_EQ(broken.size(), family_names().size() - 1) << "all but im2col, which takes no bias";
}

}  // namespace
}  // namespace convtune
