// Real faults in a real worker, which is this same program.
#include "tuner/worker.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "core/cuda.hpp"
#include "core/problem_text.hpp"
#include "kernels/kernel.hpp"
#include "providers/providers.hpp"
#include "support/gpu.hpp"
#include "support/random_cases.hpp"
#include "tuner/compiler_process.hpp"
#include "tuner/search.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {
namespace {

class ScriptedPlan : public Plan {
 public:
  ScriptedPlan(std::int64_t workspace_bytes, std::function<void(cudaStream_t)> work)
      : Plan({workspace_bytes}), work_(std::move(work)) {}
  void launch(const Operands& /*operands*/, cudaStream_t stream) const override { work_(stream); }

 private:
  std::function<void(cudaStream_t)> work_;
};

class FaultyProvider : public Provider {
 public:
  FaultyProvider(bool on_gpu, Compiler& compiler) : on_gpu_(on_gpu), compiler_(compiler) {}

  ProviderInfo info() const override { return {.name = "faulty"}; }

  std::vector<Proposal> propose(const Problem& /*problem*/, Effort /*effort*/) override {
    return {{"crash"}, {"hang"}, {"exit"}, {"idle"}, {"greedy"}, {"abort"}};
  }

  std::unique_ptr<Plan> plan(const Problem& /*problem*/, const std::string& config) override {
    if (on_gpu_ && (config == "crash" || config == "hang")) {
      const std::string body = config == "crash" ? "*flag = 1;" : "while (clock64() > 0) __nanosleep(1000);";
      const auto kernel = std::make_shared<Kernel>(
          compiler_.compile("extern \"C\" __global__ void fail(int* flag) {" + body + "}"), "fail");
      return std::make_unique<ScriptedPlan>(
          0, [kernel](cudaStream_t stream) { kernel->launch({.threads = 1}, stream, std::uintptr_t{16}); });
    }
    return std::make_unique<ScriptedPlan>(config == "greedy" ? std::int64_t{1} << 50 : 0,
                                          [config](cudaStream_t /*stream*/) {
                                            if (config == "crash") std::raise(SIGSEGV);
                                            if (config == "hang") pause();
                                            if (config == "exit") _exit(7);
                                            if (config == "abort") std::abort();
                                          });
  }

 private:
  bool on_gpu_;
  Compiler& compiler_;
};

Providers faulty_and_sound_providers(const Device& device, Compiler& compiler) {
  Providers providers;
  providers.push_back(std::make_unique<FaultyProvider>(device.is_gpu(), compiler));
  providers.push_back(take_named(make_providers(device, compiler), device.is_gpu() ? "tiled" : "cpu-direct"));
  return providers;
}

void expect_each_fault_to_cost_one_candidate(const WorkerOptions& options, const std::string& crash_reason) {
  std::vector<Measurement> all;
  {
    const auto testbed = make_worker_testbed(options);
    const Inventory inventory = testbed->inventory();
    all = search(*testbed, {.problem = parse_problem("n1c8h8w8_k8r3s3").problem}, inventory.environment,
                 {inventory.providers, Effort::quick})
              .candidates;
  }
  std::vector<Status> statuses;
  for (const auto& candidate : all) statuses.push_back(candidate.status);
  statuses.resize(7);  // the sound provider may have more
  ASSERT_THAT(statuses, testing::ElementsAre(Status::crashed, Status::timeout, Status::crashed, Status::wrong,
                                             Status::over_limit, Status::crashed, Status::ok));
  EXPECT_THAT(all[0].reason, testing::HasSubstr(crash_reason));
  EXPECT_THAT(all[2].reason, testing::HasSubstr("status 7"));
  EXPECT_THAT(all[5].reason, testing::HasSubstr("Aborted"));
  ASSERT_NE(find_role(all, Role::winner), nullptr);
  EXPECT_NE(find_role(all, Role::winner)->provider, "faulty");
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a worker is left";
}

TEST(Worker, EachFaultCostsOneCandidate) {
  expect_each_fault_to_cost_one_candidate({.device = "cpu", .patience_s = 4}, "Segmentation fault");
}

TEST(GpuWorker, EachFaultCostsOneCandidate) {
  SKIP_WITHOUT_GPU();
  expect_each_fault_to_cost_one_candidate({.device = "0"}, "illegal memory access");
}

TEST(Worker, ThatHangsIsKilledWhenTheRunMustStop) {
  int looks_left = 1 << 30;
  const auto testbed = make_worker_testbed({.device = "cpu", .must_stop = [&] { return --looks_left < 0; }});
  testbed->load(parse_problem("n1c8h8w8_k8r3s3").problem, L2Mode::cold);
  looks_left = 2;
  EXPECT_THROW(testbed->probe_us({"faulty", "hang"}, 0), Abandoned);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a worker is left";
}

/// Right within its bound and exact on whole numbers, but every other call rounds one output differently.
class WobblyProvider : public Provider {
 public:
  explicit WobblyProvider(std::unique_ptr<Provider> sound) : sound_(std::move(sound)) {}

  ProviderInfo info() const override { return {.name = "wobbly"}; }
  std::vector<Proposal> propose(const Problem& /*problem*/, Effort /*effort*/) override { return {{"loops"}}; }
  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& config) override {
    return std::make_unique<WobblyPlan>(sound_->plan(problem, config));
  }

 private:
  class WobblyPlan : public Plan {
   public:
    explicit WobblyPlan(std::unique_ptr<Plan> sound) : Plan(sound->info()), sound_(std::move(sound)) {}
    void launch(const Operands& operands, cudaStream_t stream) const override {
      sound_->launch(operands, stream);
      float& first = *static_cast<float*>(operands.y);
      if (++calls_ % 2 == 0 && first != std::round(first)) first = std::nextafter(first, 0.0F);
    }

   private:
    std::unique_ptr<Plan> sound_;
    mutable int calls_ = 0;
  };

  std::unique_ptr<Provider> sound_;
};

TEST(LocalTestbed, ShowsAFalseClaimOfDeterminismByRepeatedRuns) {
  LocalTestbed testbed(query_device({}), [](const Device& device, Compiler& compiler) {
    Providers providers = make_providers(device, compiler);
    providers.front() = std::make_unique<WobblyProvider>(std::move(providers.front()));
    return providers;
  });
  const auto all = search(testbed, {.problem = parse_problem("n1c4h6w6_k4r3s3_fp32").problem}, {},
                          {.providers = testbed.inventory().providers, .criteria = {{.deterministic_only = true}}})
                       .candidates;
  EXPECT_EQ(all.front().status, Status::ok);
  EXPECT_FALSE(all.front().plan->deterministic);
  EXPECT_EQ(find_role(all, Role::winner)->provider, "cpu-im2col");
}

TEST(LocalTestbed, WarnsOfMps) {
  Device device = query_device({});
  EXPECT_EQ(LocalTestbed(device, make_providers).inventory().warning, "");
  device.is_under_mps = true;
  EXPECT_THAT(LocalTestbed(device, make_providers).inventory().warning, testing::HasSubstr("through MPS"));
}

TEST(LocalTestbed, TakesFewerOperandSetsWhereMemoryIsShort) {
  Device small = query_device({});
  small.memory_bytes = std::int64_t{130} << 20;  // half of it counts as free
  LocalTestbed testbed(small, make_providers);
  // So little of its 4 MB is read that it would get all the sets that it may have.
  const LoadedProblem loaded = testbed.load(parse_problem("n1c1h1400w1400_k1r1s1_stride100").problem, L2Mode::cold);
  EXPECT_THAT(loaded.operand_sets, testing::AllOf(testing::Gt(1), testing::Lt(kMaxLaunches / 2)));
}

TEST(GpuWorker, TunesInWhatMemoryIsLeft) {
  SKIP_WITHOUT_GPU();
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "asking for the free memory");
  void* memory = nullptr;
  check_cuda(cudaMalloc(&memory, free - std::min(free, std::size_t{3} << 30)), "taking all but 3 GiB");
  const Owned<void*, cudaFree> taken(memory);
  const auto testbed = make_worker_testbed({.device = "0"});
  const auto providers = select_providers(testbed->inventory().providers, std::vector<std::string>{"tiled"});
  // 0.4 GB of operands, of which an empty card would hold several sets.
  const Layer layer{.problem = parse_problem("n32c64h224w224_k64r3s3_pad1").problem};
  const auto all = search(*testbed, layer, {}, {providers, Effort::quick}).candidates;
  EXPECT_NE(find_role(all, Role::winner), nullptr);
  EXPECT_THROW(testbed->load(parse_problem("n512c64h224w224_k64r3s3_pad1").problem, L2Mode::cold), OutOfMemory);
}

TEST(CompilerProcess, GivesTheSameCubinsAndMessagesAsThisOne) {
  const auto source = [](int kind) { return task_source(DataType::bf16, static_cast<Task::Kind>(kind)); };
  Compiler compiler(90, {}, bench_sources(), {.outer = compile_in_own_process});
  for (int kind = 0; kind < 3; ++kind) compiler.start(source(kind), Need::soon);
  EXPECT_THAT(error_of<Unsupported>([&] { compiler.compile("no such code"); }), testing::HasSubstr("NVRTC"));
  for (int kind = 0; kind < 4; ++kind)
    EXPECT_TRUE(compiler.compile(source(kind)) == run_nvrtc(90, source(kind), bench_sources())) << kind;
}

TEST(Worker, ThatCannotStartIsTheMachinesFault) {
  EXPECT_THROW(make_worker_testbed({.device = "cpu", .program = "/no/such/program"})->inventory(), MachineError);
  EXPECT_THROW(make_worker_testbed({.device = "cpu", .program = "/bin/false"})->inventory(), MachineError);
  EXPECT_THROW(make_worker_testbed({.device = "1000"})->inventory(), MachineError);
}

}  // namespace
}  // namespace convtune

int main(int argc, char** argv) {
  convtune::serve_if_worker(argc, argv, convtune::faulty_and_sound_providers);
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
