#include "tuner/crew.hpp"

#include <gmock/gmock.h>

#include <latch>

#include "scripted_testbed.hpp"
#include "tuner/job_queue.hpp"

namespace convtune {
namespace {

using testing::Each;
using testing::ElementsAre;

TEST(JobQueue, GivesADeviceWhatItCompiledForUnlessAnotherFallsBehind) {
  JobQueue queue(20, 2);
  EXPECT_THAT(queue.upcoming(1), ElementsAre(1, 3, 5, 7, 9, 11));
  std::vector<std::size_t> taken;
  for (int i = 0; i < 6; ++i) taken.push_back(queue.take(1).value());
  EXPECT_THAT(taken, ElementsAre(1, 3, 0, 5, 2, 7));
  EXPECT_EQ(queue.take(0), 4);
}

TEST(JobQueue, OffersAFailedJobToEachOtherDeviceOnce) {
  JobQueue queue(1, 3);
  EXPECT_TRUE(queue.put_back(queue.take(0).value(), 0));
  EXPECT_EQ(queue.take(0), std::nullopt);
  EXPECT_TRUE(queue.retire(1));
  EXPECT_FALSE(queue.put_back(queue.take(2).value(), 2));
}

/// Eight jobs, told apart by their batch, on two scripted devices.
class TwoDevices : public testing::Test, public CrewListener {
 protected:
  TwoDevices() {
    for (ScriptedTestbed*& device : devices) {
      auto testbed = std::make_unique<ScriptedTestbed>();
      testbed->add("ours", 0, {"only"}, Script{10});
      crew.search = testbed->options;
      device = testbed.get();
      crew.testbeds.push_back(std::move(testbed));
    }
  }

  void run() {
    std::vector<Job> jobs;
    for (int n = 0; n < std::ssize(ends); ++n) jobs.push_back({{.problem = {.n = n}}});
    run_jobs(crew, jobs, deadline, *this);
  }

  /// Each device's first job waits for the other's, which shows that they work at once. `then` gets every job.
  void meet(const std::function<void(std::size_t, const Problem&)>& then) {
    const auto both = std::make_shared<std::latch>(2);
    for (std::size_t i = 0; i < devices.size(); ++i) {
      devices.at(i)->on_load = [both, then, i, is_first = true](const Problem& problem) mutable {
        if (std::exchange(is_first, false)) both->arrive_and_wait();
        then(i, problem);
      };
    }
  }

  void on_start(std::size_t /*job*/) override {}
  void on_result(std::size_t job, LayerResult result) override {
    if (is_disk_full) throw InputError("disk full");
    ends.at(job) += std::cmp_equal(result.layer.problem.n, job) ? "done" : "mixed up";
  }
  void on_refusal(std::size_t job, Status /*status*/, const std::string& reason) override { ends.at(job) += reason; }
  void on_unreached(std::size_t job) override { ends.at(job) += "unreached"; }
  void on_device_lost(std::size_t device, const std::string& /*reason*/) override { lost.push_back(device); }

  std::array<ScriptedTestbed*, 2> devices{};
  Crew crew;
  Deadline deadline;
  bool is_disk_full = false;
  std::array<std::string, 8> ends;
  std::vector<std::size_t> lost;
};

TEST_F(TwoDevices, OneWhoseMemoryIsTakenFailsNoLayerThatTheOtherCanDo) {
  meet([](std::size_t device, const Problem& problem) {
    if (device == 1 || problem.n == 7) throw OutOfMemory("full");
  });
  run();
  EXPECT_THAT(ends, ElementsAre("done", "done", "done", "done", "done", "done", "done", "full"));
}

TEST_F(TwoDevices, OneThatIsLostLeavesItsWorkToTheOther) {
  meet([](std::size_t device, const Problem& /*problem*/) {
    if (device == 0) throw MachineError("fell off the bus");
  });
  run();
  EXPECT_THAT(ends, Each("done"));
  EXPECT_THAT(lost, ElementsAre(0));
}

TEST_F(TwoDevices, LosingBothEndsTheRun) {
  meet([](std::size_t /*device*/, const Problem& /*problem*/) { throw MachineError("fell off the bus"); });
  EXPECT_THROW(run(), MachineError);
}

TEST_F(TwoDevices, AnErrorOfTheListenerStopsBoth) {
  is_disk_full = true;
  EXPECT_THROW(run(), InputError);
  EXPECT_TRUE(deadline.is_overdue());
}

TEST_F(TwoDevices, NothingStartsAfterTheDeadline) {
  meet([this](std::size_t /*device*/, const Problem& /*problem*/) { deadline.cancel(); });
  run();
  EXPECT_THAT(std::vector(ends.begin() + 2, ends.end()), Each("unreached"));
  EXPECT_EQ(devices[0]->runs["only"] + devices[1]->runs["only"], 0);
}

}  // namespace
}  // namespace convtune
