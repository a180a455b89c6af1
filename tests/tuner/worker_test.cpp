// Real faults in a real worker, which is this same program.
#include "tuner/worker.hpp"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "core/problem_text.hpp"
#include "kernels/kernel.hpp"
#include "providers/providers.hpp"
#include "support/gpu.hpp"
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
    return {{"crash"}, {"hang"}, {"exit"}, {"idle"}, {"greedy"}};
  }

  std::unique_ptr<Plan> plan(const Problem& /*problem*/, const std::string& config) override {
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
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
                                          });
  }

 private:
  bool on_gpu_;
  Compiler& compiler_;
};

Providers faulty_and_sound_providers(const Device& device, Compiler& compiler) {
  Providers providers;
  providers.push_back(std::make_unique<FaultyProvider>(device.is_gpu(), compiler));
  providers.push_back(std::move(make_providers(device, compiler).at(device.is_gpu() ? 3 : 0)));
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
  statuses.resize(6);  // the sound provider may have more
  ASSERT_THAT(statuses, testing::ElementsAre(Status::crashed, Status::timeout, Status::crashed, Status::wrong,
                                             Status::over_limit, Status::ok));
  EXPECT_THAT(all[0].reason, testing::HasSubstr(crash_reason));
  EXPECT_THAT(all[2].reason, testing::HasSubstr("status 7"));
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
