// libconvtune through its public headers, on the CPU device and on a GPU.
#include <gmock/gmock.h>

#include <thread>

#include "core/cuda.hpp"
#include "core/files.hpp"
#include "providers/cudnn/legacy.hpp"
#include "runtime/adapters.hpp"
#include "runtime/made_up.hpp"
#include "runtime/stepped_problems.hpp"
#include "support/random_cases.hpp"
#include "support/scratch.hpp"
#include "support/throws.hpp"

namespace {
thread_local std::size_t allocations_on_this_thread = 0;
}

// The library's allocations come here too.
void* operator new(std::size_t bytes) {
  ++allocations_on_this_thread;
  if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace convtune {
namespace {

using samples::finalist;
using testing::HasSubstr;

constexpr const char* kSmallLayer = "n2c3h5w5_k4r3s3_fp32_nchw_bias";

std::string refusal_of(convtune_status status, convtune_status expected = CONVTUNE_ERROR_INVALID_ARGUMENT) {
  EXPECT_EQ(status, expected);
  return convtune_last_error();
}

api::Cache cache_holding(const Device& device, const std::string& problem, const std::vector<Measurement>& candidates) {
  const Scratch folder;
  replace_file(folder / "cache", cache_text_of({entry_on(device, providers_of(device), problem, candidates)}));
  return api::Cache(folder / "cache", device.gpu_index.value_or(CONVTUNE_DEVICE_CPU));
}

std::size_t allocations_in_a_run(const Plan& plan, Rig& rig) {
  const Operands operands = rig.arena.operands(0);
  const std::size_t before = allocations_on_this_thread;
  plan.launch(operands, rig.backend->stream());
  return allocations_on_this_thread - before;
}

TEST(Library, RunsEveryKindOfProblemOnAnyPointersAndAllocatesNothing) {
  Rig rig({});
  const std::size_t at_start = allocations_on_this_thread;
  const auto cache = api::Cache::empty(CONVTUNE_DEVICE_CPU);
  ASSERT_GT(allocations_on_this_thread, at_start);
  AwkwardProblems problems(5, 1e5);
  for (int i = 0; i < 40; ++i) {
    const Problem problem = problems.next_of_any_kind();
    SCOPED_TRACE(to_text(problem));
    const api::Problem given(to_text(problem));
    EXPECT_EQ(given.text(), to_text(problem));
    EXPECT_EQ(given.sizes().y_bytes, bytes_of(problem, Tensor::y));
    const LibraryPlan plan(cache.plan(given), problem);
    EXPECT_EQ(rig.verify(problem, ShiftedPlan(plan, problem, *rig.backend, tensors_of(problem))).fault, "");
    EXPECT_EQ(rig.verify(problem, plan).fault, "");
    EXPECT_EQ(allocations_in_a_run(plan, rig), 0);
  }
  for (const Problem& problem : stepped_problems(5, 10)) {
    const LibraryPlan plan(cache.plan(to_text(problem)), problem);
    EXPECT_EQ(rig.verify(problem, plan).fault, "");
    EXPECT_EQ(allocations_in_a_run(plan, rig), 0) << to_text(problem);
  }
}

TEST(Library, AnswersFromACacheAndItsPlansOutliveIt) {
  Measurement roomy = finalist("cpu-im2col", "block=16", 10);
  roomy.plan->workspace_bytes = 3584;
  std::optional cache = cache_holding(query_device({}), kSmallLayer, {roomy, finalist("cpu-direct", "loops", 20)});
  const convtune_record record = cache->lookup(api::Problem(kSmallLayer));
  EXPECT_EQ(std::tuple(record.entry, record.batch, record.time_us, record.host_us, record.cudnn_time_us),
            std::tuple(CONVTUNE_ENTRY_FRESH, 2, 10, 5, 0));
  EXPECT_EQ(std::tuple(record.size_d, record.size_h, record.size_w), std::tuple(1, 5, 5));
  EXPECT_EQ(cache->lookup(api::Problem("n3c3h5w5_k4r3s3_fp32_nchw_bias")).entry, CONVTUNE_ENTRY_MISSING);
  EXPECT_EQ(cache->plan("n3c3h5w5_k4r3s3_fp32_nchw_bias").info().source, CONVTUNE_SOURCE_NEAREST);

  api::Options options;
  options.max_workspace_bytes = 0;
  api::Plan plan = cache->plan(kSmallLayer, options);
  cache.reset();
  EXPECT_STREQ(plan.info().provider, "cpu-direct");
  EXPECT_EQ(plan.info().workspace_bytes, 0);
  EXPECT_EQ(plan.record().time_us, 20);
  const Problem problem = parse_problem(kSmallLayer).problem;
  EXPECT_EQ(Rig({}).verify(problem, LibraryPlan(std::move(plan), problem)).fault, "");
}

TEST(Library, NamesWhatIsWrongWithAFileOrARequest) {
  convtune_cache* opened = nullptr;
  EXPECT_THAT(refusal_of(convtune_cache_open("absent", -1, &opened), CONVTUNE_ERROR_BAD_FILE), HasSubstr("absent: "));
  EXPECT_THAT(refusal_of(convtune_cache_open("LICENSE", -1, &opened), CONVTUNE_ERROR_BAD_FILE),
              HasSubstr("not a convtune cache"));
  EXPECT_THAT(refusal_of(convtune_cache_open(nullptr, 999, &opened), CONVTUNE_ERROR_MACHINE), HasSubstr("GPU"));
  EXPECT_THAT(refusal_of(convtune_cache_open(nullptr, -2, &opened)), HasSubstr("unknown device"));
  EXPECT_EQ(opened, nullptr);

  const auto cache = api::Cache::empty(CONVTUNE_DEVICE_CPU);
  const auto create = [&](const std::function<void(api::Problem&, api::Options&)>& change) {
    api::Problem problem(kSmallLayer);
    api::Options options;
    change(problem, options);
    convtune_plan* plan = nullptr;
    return convtune_plan_create(cache.get(), &problem, &options, &plan);
  };
  EXPECT_THAT(refusal_of(create([](auto& p, auto&) { p.groups = 2; })), HasSubstr("groups (2) does not divide"));
  EXPECT_THAT(refusal_of(create([](auto& p, auto&) { p.dtype = 7; })), HasSubstr("dtype (7)"));
  EXPECT_THAT(refusal_of(create([](auto& p, auto&) { p.struct_size = 0; })), HasSubstr("_INIT"));
  EXPECT_THAT(refusal_of(create([](auto&, auto& o) { o.flags = 1024; })), HasSubstr("0x400"));
  EXPECT_THAT(refusal_of(create([](auto&, auto& o) { o.max_workspace_bytes = -2; })), HasSubstr("(-2)"));
  EXPECT_THAT(refusal_of(create([](auto&, auto& o) { o.flags = CONVTUNE_PLAN_TUNED_ONLY; }), CONVTUNE_ERROR_NOT_TUNED),
              HasSubstr("convtune tune"));
  EXPECT_THAT(refusal_of(convtune_plan_run(nullptr, nullptr, nullptr)), HasSubstr("plan is null"));
  std::jthread([] { EXPECT_STREQ(convtune_last_error(), ""); }).join();
}

TEST(Library, RefusesMemoryThatWouldGiveAWrongAnswer) {
  const api::Plan plan = api::Cache::empty(CONVTUNE_DEVICE_CPU).plan("n1c1h1w4_k1r1s1_fp64_residual");
  std::vector<double> memory(100);
  const auto run = [&](const std::function<void(api::Operands&)>& change) {
    api::Operands operands;
    operands.x = operands.residual = memory.data();
    operands.w = &memory[4];
    operands.output = &memory[5];
    operands.workspace = &memory[9];
    operands.workspace_bytes = plan.info().aligned_workspace_bytes;
    change(operands);
    return error_of<api::Error>([&] { plan.run(operands); });
  };
  EXPECT_EQ(run([](auto&) {}), "(no error)");
  EXPECT_THAT(run([](auto& o) { o.w = nullptr; }), HasSubstr("w is null"));
  EXPECT_THAT(run([](auto& o) { o.bias = o.x; }), HasSubstr("bias is given"));
  EXPECT_THAT(run([](auto& o) { o.residual = o.output; }), HasSubstr("output overlaps residual"));
  EXPECT_THAT(run([&](auto& o) { o.workspace = &memory[8]; }), HasSubstr("workspace overlaps output"));
  EXPECT_THAT(run([](auto& o) { --o.workspace_bytes; }), HasSubstr("the workspace has 63 bytes"));
  EXPECT_THAT(run([](auto& o) { o.workspace = nullptr; }), HasSubstr("the workspace is null"));
  EXPECT_THAT(run([](auto& o) { o.workspace = advanced_by(o.workspace, 1); }), HasSubstr("under-aligned"));
  EXPECT_THAT(run([&](auto& o) { o.x = advanced_by(memory.data(), 4); }), HasSubstr("element's 8 bytes"));
}

TEST(Library, ServesACallerBuiltAgainstALaterHeader) {
  struct {
    api::Problem known{kSmallLayer};
    std::int64_t added = 0;
  } problem;
  struct {
    convtune_sizes known = CONVTUNE_SIZES_INIT;
    std::int64_t added = 7;
  } sizes;
  problem.known.struct_size = sizeof problem;
  sizes.known.struct_size = sizeof sizes;
  ASSERT_EQ(convtune_problem_sizes(&problem.known, &sizes.known), CONVTUNE_OK);
  EXPECT_EQ(std::tuple(sizes.known.struct_size, sizes.known.y_h, sizes.added), std::tuple(sizeof sizes, 3, 0));
  problem.added = 1;
  EXPECT_THAT(refusal_of(convtune_problem_sizes(&problem.known, &sizes.known)), HasSubstr("newer than this library"));
}

/// Captured, from a new thread, and on under-aligned pointers.
void expect_to_serve_on_the_gpu(Rig& rig, const Problem& problem, const LibraryPlan& plan) {
  SCOPED_TRACE(plan.library_info().notes);
  EXPECT_EQ(rig.verify(problem, ShiftedPlan(plan, problem, *rig.backend, tensors_of(problem))).fault, "");
  EXPECT_EQ(rig.verify(problem, plan).fault, "");
  const auto launch = [&] { plan.launch(rig.arena.operands(0), rig.backend->stream()); };
  const Recording graph = rig.backend->record(launch);
  ASSERT_TRUE(graph);
  EXPECT_EQ(Verifier(*rig.backend, rig.arena).verify(plan, graph).fault, "");
  EXPECT_EQ(Verifier(*rig.backend, rig.arena).verify(plan, [&] { std::jthread(launch).join(); }).fault, "");
}

TEST(LibraryGpu, RunsCudnnsSuggestionForEveryPass) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  for (const char* kind : {"bias+relu", "dgrad", "wgrad"}) {
    const std::string text = std::string("n4c32h14w14_k64r1s1_") + kind;
    const Problem problem = parse_problem(text).problem;
    const LibraryPlan plan(api::Cache::empty().plan(text), problem);
    EXPECT_THAT(plan.library_info().provider, HasSubstr("cudnn"));
    expect_to_serve_on_the_gpu(rig, problem, plan);
  }
}

/// cuDNN 9.19's first suggestions for this weight gradient add in fp16, through either API, and are wrong.
TEST(LibraryGpu, GuessesNoPlanThatAddsInLowerPrecision) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  const std::string text = "n32c3h224w224_k64r7s7_pad3_stride2_wgrad";
  const Problem problem = parse_problem(text).problem;
  for (const unsigned flags : {0U, unsigned{CONVTUNE_PLAN_NO_COMPILING}}) {
    api::Options options;
    options.flags = flags;
    const LibraryPlan plan(api::Cache::empty().plan(text, options), problem);
    EXPECT_EQ(rig.verify(problem, plan).fault, "") << plan.library_info().config << ": " << plan.library_info().notes;
  }
  EXPECT_NE(make_cudnn_legacy_provider()->caveats(problem, "algo=algo_1 math=tensor_op").doubt, "");
}

TEST(LibraryGpu, RunsOurKernelsWithoutAllocating) {
  SKIP_WITHOUT_GPU();
  Rig rig(0);
  if (rig.device.capability < 80) GTEST_SKIP() << "our kernels need compute capability 8.0";
  const std::string text = "n4c64h14w14_k64r3s3_pad1_bias+residual+relu";
  const Problem problem = parse_problem(text).problem;
  const std::string family = rig.device.capability == 90 ? "hopper" : "tiled";
  const auto config = take_named(make_families(rig.device, rig.compiler), family)->rank(problem, 1).front();
  const api::Cache cache = cache_holding(rig.device, text, {finalist(family, config, 10)});
  for (const int limit : {CONVTUNE_NO_LIMIT, 0}) {
    api::Options options;
    options.max_workspace_bytes = limit;
    const LibraryPlan plan(cache.plan(text, options), problem);
    EXPECT_EQ(plan.library_info().provider, family);
    expect_to_serve_on_the_gpu(rig, problem, plan);
    EXPECT_EQ(allocations_in_a_run(plan, rig), 0);
    rig.backend->synchronize();
  }
}

}  // namespace
}  // namespace convtune
