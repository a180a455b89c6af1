#include "tuner/crew.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>
#include <variant>

#include "tuner/job_queue.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {
namespace {

struct JobRefusal {
  Status status;
  std::string reason;
  bool ends_device = false;
};

/// Neither, if the job was abandoned.
using JobOutcome = std::variant<std::monostate, LayerResult, JobRefusal>;

/// One thread a device. Each holds the lock except while it searches.
class Shift {
 public:
  Shift(const Crew& crew, std::span<const Job> jobs, Deadline& deadline, CrewListener& listener)
      : crew_(crew), jobs_(jobs), deadline_(deadline), listener_(listener), queue_(jobs.size(), crew.testbeds.size()) {}

  void run() {
    {
      std::vector<std::jthread> threads;
      for (std::size_t device = 1; device < crew_.testbeds.size(); ++device)
        threads.emplace_back([this, device] { serve(device); });
      serve(0);
    }
    if (error_) std::rethrow_exception(error_);
    for (const std::size_t job : queue_.waiting()) {
      if (refusals_.contains(job) && !deadline_.has_passed()) {
        listener_.on_refusal(job, refusals_.at(job).status, refusals_.at(job).reason);
      } else {
        listener_.on_unreached(job);
      }
    }
  }

 private:
  void serve(std::size_t device) {
    try {
      work(device);
    } catch (...) {
      const std::scoped_lock lock(mutex_);
      if (!error_) error_ = std::current_exception();
      deadline_.cancel();
    }
    changed_.notify_all();
  }

  void work(std::size_t device) {
    std::set<std::size_t> anticipated;
    std::unique_lock lock(mutex_);
    while (const auto job = await_job(device, lock)) {
      listener_.on_start(*job);
      std::vector<std::size_t> ahead = queue_.upcoming(device);
      ahead.insert(ahead.begin(), *job);
      std::erase_if(ahead, [&](std::size_t next) { return !anticipated.insert(next).second; });
      ++busy_;
      lock.unlock();
      JobOutcome outcome = attempt_job(*crew_.testbeds[device], jobs_[*job], ahead);
      lock.lock();
      --busy_;
      changed_.notify_all();
      if (error_ || !settle(*job, device, std::move(outcome))) return;
    }
  }

  /// An idle device stays for as long as another may put a job back.
  std::optional<std::size_t> await_job(std::size_t device, std::unique_lock<std::mutex>& lock) {
    for (; !deadline_.has_passed(); changed_.wait(lock)) {
      const auto job = queue_.take(device);
      if (job || busy_ == 0) return job;
    }
    return std::nullopt;
  }

  JobOutcome attempt_job(Testbed& testbed, const Job& job, const std::vector<std::size_t>& ahead) const {
    SearchOptions options = crew_.search;
    options.precedent = job.precedent;
    options.is_out_of_time = [this] { return deadline_.has_passed(); };
    try {
      for (const std::size_t next : ahead) anticipate(testbed, jobs_[next].layer.problem, options);
      return search(testbed, job.layer, crew_.environment, options);
    } catch (const Abandoned&) {
      return {};
    } catch (const Unsupported& error) {
      return JobRefusal{Status::unsupported, error.what()};
    } catch (const OutOfMemory& error) {
      return JobRefusal{Status::over_limit, error.what()};
    } catch (const MachineError& error) {
      return JobRefusal{Status::crashed, error.what(), true};
    } catch (const ProblemLost& error) {
      return JobRefusal{Status::crashed, error.what()};
    } catch (const DeviceFault& error) {
      return JobRefusal{Status::crashed, error.what()};
    }
  }

  /// False if the device is lost.
  bool settle(std::size_t job, std::size_t device, JobOutcome outcome) {
    if (auto* result = std::get_if<LayerResult>(&outcome)) {
      listener_.on_result(job, std::move(*result));
      return true;
    }
    const auto* refusal = std::get_if<JobRefusal>(&outcome);
    if (refusal == nullptr) {
      listener_.on_unreached(job);
      return true;
    }
    if (refusal->ends_device) {
      if (!queue_.retire(device)) throw MachineError(refusal->reason);
      listener_.on_device_lost(device, refusal->reason);
    } else {
      refusals_[job] = *refusal;
    }
    if (!queue_.put_back(job, device)) listener_.on_refusal(job, refusals_.at(job).status, refusals_.at(job).reason);
    return !refusal->ends_device;
  }

  const Crew& crew_;
  std::span<const Job> jobs_;
  Deadline& deadline_;
  CrewListener& listener_;
  std::mutex mutex_;
  std::condition_variable changed_;
  JobQueue queue_;
  std::map<std::size_t, JobRefusal> refusals_;
  int busy_ = 0;
  std::exception_ptr error_;
};

}  // namespace

void run_jobs(const Crew& crew, std::span<const Job> jobs, Deadline& deadline, CrewListener& listener) {
  Shift(crew, jobs, deadline, listener).run();
}

}  // namespace convtune
