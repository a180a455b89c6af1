#include <dlfcn.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <future>

#include "bench/sample_guard.hpp"
#include "fake_nvml.hpp"
#include "support/gpu.hpp"

namespace convtune {
namespace {

using testing::HasSubstr;

class Nvml : public testing::Test {
 protected:
  Nvml() { state = {}; }

  std::string library = std::filesystem::read_symlink("/proc/self/exe").replace_filename("libfake-nvml.so");
  FakeNvml& state = *reinterpret_cast<decltype(&fake_nvml)>(dlsym(dlopen(library.c_str(), RTLD_NOW), "fake_nvml"))();
};

TEST_F(Nvml, TellsThrottlingFromOrdinaryPowerCapping) {
  const TroubleProbe probe = open_nvml_probe("GPU-fake", library);
  for (const auto& [reasons, word] : {std::pair{0x24, "heat"}, {0x48, "heat"}, {0x8, "hardware"}, {0x80, "hardware"}}) {
    state.clock_reasons = static_cast<std::uint64_t>(reasons);
    EXPECT_THAT(probe(), HasSubstr(word));
  }
  state.clock_reasons = 0x1 | 0x2 | 0x4 | 0x10 | 0x100;
  EXPECT_EQ(probe(), "");
}

TEST_F(Nvml, SeesAnotherProcessButNotHiddenOrForeignIds) {
  const TroubleProbe probe = open_nvml_probe("GPU-fake", library);
  for (const auto& ids : std::vector<std::vector<unsigned>>{{}, {987654}, {0, 0}, {1, 1, 1}}) {
    state.process_ids = ids;
    EXPECT_EQ(probe(), "");
  }
  state.process_ids = {41, 42};
  EXPECT_THAT(probe(), HasSubstr("another process"));
}

TEST_F(Nvml, OverlooksTheProcessThatSaysItIsIdle) {
  setenv("CONVTUNE_IDLE_PID", "41", 1);
  const TroubleProbe probe = open_nvml_probe("GPU-fake", library);
  unsetenv("CONVTUNE_IDLE_PID");
  state.process_ids = {41, 42};
  EXPECT_EQ(probe(), "");
  state.process_ids = {41, 42, 43};
  EXPECT_THAT(probe(), HasSubstr("another process"));
}

TEST_F(Nvml, ThatFailsSeesNothing) {
  state = {.query_status = 3, .clock_reasons = 0x40, .process_ids = {41, 42}};
  EXPECT_EQ(open_nvml_probe("GPU-fake", library)(), "");
  EXPECT_FALSE(open_nvml_probe("GPU-other", library));
  EXPECT_FALSE(open_nvml_probe("GPU-fake", "libno-such-nvml.so"));
  EXPECT_FALSE(open_nvml_probe("GPU-fake", "libm.so.6"));
  state.start_status = 9;
  EXPECT_FALSE(open_nvml_probe("GPU-fake", library));
}

TEST(GpuNvml, KnowsTheGpuByCudasName) {
  SKIP_WITHOUT_GPU();
  if (driver_version().empty()) GTEST_SKIP() << "no NVML";
  const TroubleProbe probe = open_nvml_probe(gpu_uuid(0));
  ASSERT_TRUE(probe) << gpu_uuid(0) << " (a MIG instance is not monitored)";
  EXPECT_EQ(probe(), "") << "the GPU is not fit for measuring";
}

TEST(Monitor, RemembersPassingTroubleOnceAndNeverWaitsForAStuckProbe) {
  struct Gate {
    std::promise<void> stuck;
    std::promise<void> released;
    int calls = 0;
  };
  const auto gate = std::make_shared<Gate>();
  auto monitor = start_monitor([gate] {
    return [gate]() -> std::string {
      if (++gate->calls == 3) {
        gate->stuck.set_value();
        gate->released.get_future().wait();
      }
      return gate->calls == 1 ? "heat" : "";
    };
  });
  gate->stuck.get_future().wait();
  EXPECT_EQ(monitor->look(), "heat");
  EXPECT_EQ(monitor->look(), "");
  monitor.reset();
  gate->released.set_value();
  EXPECT_EQ(start_monitor([] { return nullptr; })->look(), "");
}

/// Its clock moves only when it is told to.
class ScriptedMonitor : public Monitor {
 public:
  std::function<bool(double)> is_hot_at;
  double now_s = 0;

  std::string look() override { return is_hot_at(now_s) ? "heat" : ""; }
  void pause() override { now_s += 0.025; }
  double elapsed_s() const override { return now_s; }
};

struct GuardedRun {
  int kept_hot = 0;
  int flagged = 0;
  double lost_s = 0;
};

/// 2000 samples of 10 ms, which are slow while it is hot.
GuardedRun run_guarded(const std::function<bool(double)>& is_hot_at) {
  auto owned = std::make_unique<ScriptedMonitor>();
  ScriptedMonitor& monitor = *owned;
  monitor.is_hot_at = is_hot_at;
  SampleGuard guard(std::move(owned));
  GuardedRun run;
  for (int i = 0; i < 2000; ++i) {
    const auto samples = guard.take([&] { return std::vector{is_hot_at(monitor.now_s += 0.01) ? 2.0 : 1.0}; });
    run.kept_hot += samples.front() == 2 ? 1 : 0;
    run.flagged += guard.disturbance() == "heat" ? 1 : 0;
  }
  run.lost_s = monitor.now_s - 20;
  return run;
}

TEST(SampleGuard, CostsNothingInCalmAndRetakesWhatPassingTroubleTouched) {
  EXPECT_NEAR(run_guarded([](double /*time_s*/) { return false; }).lost_s, 0, 1e-6);
  const GuardedRun run = run_guarded([](double time_s) { return time_s > 5 && time_s < 5.5; });
  EXPECT_EQ(run.kept_hot, 0);
  EXPECT_EQ(run.flagged, 0);
  EXPECT_NEAR(run.lost_s, 0.5, 0.05);
}

TEST(SampleGuard, FlagsTroubleThatLastsOrKeepsComingAndBoundsItsCost) {
  const GuardedRun lasting = run_guarded([](double /*time_s*/) { return true; });
  EXPECT_EQ(lasting.flagged, 2000);
  EXPECT_NEAR(lasting.lost_s, 1, 0.05);
  const GuardedRun flapping = run_guarded([](double time_s) { return static_cast<int>(time_s * 3) % 2 == 1; });
  EXPECT_GT(flapping.flagged, 0);
  EXPECT_EQ(flapping.flagged, flapping.kept_hot);
  EXPECT_LT(flapping.lost_s, 3.05);
}

}  // namespace
}  // namespace convtune
