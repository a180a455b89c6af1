// The runtime on our own kernels, from a cache's text to the result. An under-aligned access traps in the emulator.
#include <gmock/gmock.h>

#include <cstring>

#include "providers/detours/parts.hpp"
#include "runtime/adapters.hpp"
#include "runtime/bundle_export.hpp"
#include "runtime/made_up.hpp"
#include "runtime/plain_kernel.hpp"
#include "support/random_cases.hpp"
#include "support/scratch.hpp"
#include "support/throws.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}
cudaError_t cudaSetDevice(int /*device*/) { return cudaSuccess; }
cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t /*stream*/) {
  std::memcpy(target, source, bytes);
  return cudaSuccess;
}
cudaError_t cudaMemcpy2DAsync(void* target, std::size_t target_pitch, const void* source, std::size_t source_pitch,
                              std::size_t row_bytes, std::size_t rows, cudaMemcpyKind /*kind*/,
                              cudaStream_t /*stream*/) {
  if (std::max(target_pitch, source_pitch) > INT32_MAX) return cudaErrorInvalidPitchValue;
  for (std::size_t row = 0; row < rows; ++row) {
    std::memcpy(static_cast<char*>(target) + row * target_pitch, static_cast<const char*>(source) + row * source_pitch,
                row_bytes);
  }
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

namespace convtune {
namespace {

using testing::HasSubstr;

class EmulatedRuntime : public testing::Test {
 protected:
  CacheEntry tuned(const std::string& text, const std::string& family, const std::string& start) {
    const auto proposals =
        take_named(make_own_providers(device, compiler), family)->propose(parse_problem(text).problem, Effort::quick);
    const auto found = std::ranges::find_if(proposals, [&](const Proposal& p) { return p.config.starts_with(start); });
    return entry_on(device, providers_of(device, make_own_providers), text,
                    {samples::finalist(family, proposals.at(found - proposals.begin()).config, 10)});
  }

  /// On aligned pointers, with one of them shifted, and with all.
  void expect_to_verify(const Runner& runner) {
    const Problem& problem = runner.problem();
    SCOPED_TRACE(to_text(problem));
    const CompoundPlan plan({.workspace_bytes = runner.workspace_bytes()}, [&](const Operands& operands, auto stream) {
      runner.run(operands, runner.workspace_bytes(), stream);
    });
    EXPECT_EQ(rig.verify(problem, plan).fault, "");
    for (const auto& shifted : {{Tensor::w}, tensors_of(problem)})
      EXPECT_EQ(rig.verify(problem, ShiftedPlan(plan, problem, *rig.backend, shifted)).fault, "");
  }

  Rig rig{{}};
  Device device = imagined_gpu(90);
  Compiler compiler{90, {}};
};

TEST_F(EmulatedRuntime, ABundleServesOtherBatchesAndAnyPointersWithoutCompiling) {
  const std::vector entries{tuned("n2c32h6w6_k32r3s3_pad1_nchw_bias+residual+relu", "hopper", "tile"),
                            tuned("n2c16h6w6_k16r3s3_pad1_g16_fp32_nchw_dgrad", "depthwise", "flipped relaid")};
  const Bundle bundle =
      export_bundle(tuning_of(entries).contents, [&](const auto&) { return device; }, {}, make_own_providers).bundle;
  Runtime bundled(tuning_of(entries, bundle.cubins), device, {}, make_own_providers);
  Runtime bare(tuning_of(entries), device, {}, make_own_providers);
  for (Problem problem : {entries[0].problem, entries[1].problem}) {
    EXPECT_THAT(error_of<NotCompiled>([&] { bare.plan(problem, {.may_compile = false}); }),
                HasSubstr("--format bundle"));
    const ChosenPlan exact = bundled.plan(problem, {.may_compile = false});
    EXPECT_EQ(exact.source, PlanSource::tuned);
    expect_to_verify(exact.runner);

    problem.n = 3;
    const ChosenPlan nearest = bundled.plan(problem, {.may_compile = false});
    EXPECT_EQ(nearest.source, PlanSource::nearest);
    const std::int64_t least_bytes = nearest.runner.info().workspace_bytes;
    const ChosenPlan tight =
        bundled.plan(problem, {.limits = {.max_workspace_bytes = least_bytes}, .may_compile = false});
    EXPECT_EQ(tight.config, nearest.config);
    EXPECT_EQ(tight.runner.workspace_bytes(), least_bytes);
    EXPECT_THAT(tight.notes, HasSubstr("plain, slow kernel"));
    expect_to_verify(tight.runner);
  }
}

TEST_F(EmulatedRuntime, ABundleServesOtherSizesWithoutCompiling) {
  std::vector entries{tuned("n2c32h8w8_k32r3s3_pad1_pre:relu_bias+stats", "hopper", "unfused=input tile"),
                      tuned("n2c16h8w8_k16r3s3_pad1_g16_fp32_nchw", "depthwise", "relaid")};
  entries[1].candidates[0].config += kAnySizeSetting;
  for (CacheEntry& entry : entries) entry.candidates[0].second_size = "7x9";
  const Bundle bundle =
      export_bundle(tuning_of(entries).contents, [&](const auto&) { return device; }, {}, make_own_providers).bundle;
  Runtime bundled(tuning_of(entries, bundle.cubins), device, {}, make_own_providers);
  for (Problem problem : {entries[0].problem, entries[1].problem}) {
    problem.h.size = 5;
    problem.w.size = 19;
    const ChosenPlan plan = bundled.plan(problem, {.may_compile = false});
    EXPECT_EQ(plan.source, PlanSource::nearest);
    EXPECT_THAT(plan.notes, testing::StartsWith("tuned at size 8x8 and batch 2"));
    expect_to_verify(plan.runner);
  }
}

TEST_F(EmulatedRuntime, CompilesNothingOnceALayerHasHadOneUntunedSize) {
  const std::string small = "tile_m=64 tile_n=16 tile_c=32 warpgroups=1 stages=2 any_size=1";
  const std::string large = "tile_m=256 tile_n=32 tile_c=32 warpgroups=2 stages=2 any_size=1";
  CacheEntry entry = entry_on(device, providers_of(device, make_own_providers), "n1c32h100w100_k32r3s3_pad1",
                              {samples::finalist("hopper", small, 10), samples::finalist("hopper", large, 9.5)});
  for (Measurement& candidate : entry.candidates) candidate.second_size = "75x77";
  const Scratch kernels;
  Runtime runtime(tuning_of({entry}), device, kernels.path(), make_own_providers);
  std::set<std::string> used;
  for (const int side : {26, 390}) {
    Problem problem = entry.problem;
    problem.h.size = problem.w.size = side;
    used.insert(runtime.plan(problem, {}).config);
    EXPECT_EQ(std::filesystem::remove_all(kernels.path()) > 0, side == 26) << "a kernel that is compiled is stored";
  }
  EXPECT_EQ(used.size(), 2);
}

TEST_F(EmulatedRuntime, NeitherOffersNorPlansWhatSharesCublasScratchMemory) {
  CacheEntry entry = tuned("n2c5h6w6_k7r3s3_fp32", "tiled", "tile");
  entry.candidates.push_back(samples::finalist("im2col", "unroll+cublas", 1));
  Runtime runtime(tuning_of({entry}), device, {}, make_own_providers);
  EXPECT_EQ(runtime.lookup(entry.problem, {}).choice->provider, "tiled");
  EXPECT_THAT(runtime.plan(entry.problem, {}).notes, HasSubstr("passed over im2col"));
}

TEST_F(EmulatedRuntime, PlansInEightBitsOnlyWhatWasVerified) {
  const CacheEntry entry = tuned("n2c32h6w6_k32r3s3_int8_tensorscale+bias+residual+relu+outscale", "hopper", "tile");
  Runtime runtime(tuning_of({entry}), device, {}, make_own_providers);
  expect_to_verify(runtime.plan(with_batch(entry.problem, 3), {}).runner);
  const ChosenPlan tight = runtime.plan(entry.problem, {.limits = {.max_workspace_bytes = 0}});
  const CompoundPlan aligned({}, [&](const Operands& operands, auto stream) { tight.runner.run(operands, 0, stream); });
  EXPECT_EQ(rig.verify(entry.problem, aligned).fault, "");
  Operands shifted = rig.arena.operands(0);
  shifted.x = advanced_by(shifted.x, -1);
  EXPECT_THAT(error_of([&] { tight.runner.run(shifted, 0, nullptr); }), HasSubstr("no room for a copy"));
  Problem other = entry.problem;
  other.dtype = DataType::fp8;
  EXPECT_THAT(error_of<NotTuned>([&] { runtime.plan(other, {}); }), HasSubstr("run `convtune tune`"));
  for (const Problem& problem :
       {entry.problem, parse_problem("n2c5h6w6_k3r3s3_fp8_out:bf16_scale+residual+stats").problem})
    EXPECT_EQ(rig.verify(problem, *make_plain_plan(problem, compiler)).fault, "");
}

TEST_F(EmulatedRuntime, RefusesAThreadOnAnotherGpu) {
  device.gpu_index = 1;
  Runtime runtime({}, device, {}, make_own_providers);
  EXPECT_THAT(error_of([&] { runtime.plan({}, {}); }), HasSubstr("call cudaSetDevice(1)"));
}

TEST_F(EmulatedRuntime, ThePlainKernelMatchesTheReferenceInEveryPassAndRank) {
  AwkwardProblems problems(3, 1e5);
  for (std::size_t i = 0; i < random_case_count(60); ++i) {
    // Each data type and set of steps costs a compilation.
    Problem problem = problems.next_of_any_kind();
    problem.dtype = i % 2 == 0 ? DataType::bf16 : DataType::fp64;
    const bool has_steps = problem.pass != Pass::wgrad && i % 2 == 0;
    problem.epilogue = parse_epilogue(has_steps ? "scale+bias+gelu+residual+imagestats" : "none");
    problem.prologue = {has_steps ? Per::image : Per::none, has_steps ? Activation::relu : Activation::none, 0,
                        has_steps && i % 8 == 0 ? problem.prologue.upsampled : std::array<bool, 3>{}};
    if (!has_steps) problem.slices.residual = 0;
    EXPECT_EQ(rig.verify(problem, *make_plain_plan(problem, compiler)).fault, "") << to_text(problem);
  }
}

}  // namespace
}  // namespace convtune
