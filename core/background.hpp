#pragma once

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "core/device.hpp"

namespace convtune {

/// What is needed soon goes before all that is needed later.
enum class Need { soon, later };

/// Makes values, such as compiled kernels, on idle cores, once for each key, and remembers the latest ones.
template <class Value>
class Background {
 public:
  Background(int max_threads, std::size_t remembered)
      : max_threads_(std::min(usable_cores(), max_threads)), remembered_(remembered) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    wake_.notify_all();
  }

  template <class Make>
  void start(const std::string& key, Need need, Make make) {
    const std::scoped_lock lock(mutex_);
    (need == Need::soon ? soon_ : later_).push_back(job_for(key, std::move(make)));
    if (std::ssize(threads_) < max_threads_) threads_.emplace_back([this] { work(); });
    wake_.notify_one();
  }

  /// Makes the value on this thread if no other has begun. Throws what `make` throws.
  template <class Make>
  Value get(const std::string& key, Make make) {
    std::unique_lock lock(mutex_);
    const auto job = job_for(key, std::move(make));
    auto task = std::move(job->task);
    lock.unlock();
    if (task.valid()) task();
    return job->value.get();
  }

 private:
  struct Job {
    std::packaged_task<Value()> task;  ///< moved out by the thread that runs it
    std::shared_future<Value> value;
  };

  template <class Make>
  std::shared_ptr<Job> job_for(const std::string& key, Make make) {
    if (const auto known = jobs_.find(key); known != jobs_.end()) return known->second;
    if (jobs_.size() == remembered_) {
      jobs_.erase(oldest_first_.front());
      oldest_first_.pop_front();
    }
    auto job = std::make_shared<Job>();
    job->task = std::packaged_task<Value()>(std::move(make));
    job->value = job->task.get_future();
    oldest_first_.push_back(key);
    return jobs_[key] = job;
  }

  /// Some threads stay free, so that what is needed soon does not wait for long jobs to end.
  bool may_work_ahead() const { return working_ahead_ < std::max(max_threads_ * 3 / 4, 1); }

  void work() {
    setpriority(PRIO_PROCESS, static_cast<id_t>(gettid()),
                19);  // the thread that feeds the GPU must not wait for a core
    std::unique_lock lock(mutex_);
    while (true) {
      wake_.wait(lock, [this] { return stopping_ || !soon_.empty() || (!later_.empty() && may_work_ahead()); });
      if (stopping_) return;
      const int ahead = soon_.empty() ? 1 : 0;
      auto& queue = ahead == 1 ? later_ : soon_;
      auto task = std::move(queue.front()->task);
      queue.pop_front();
      working_ahead_ += ahead;
      ++working_;
      lock.unlock();
      if (task.valid()) task();
      lock.lock();
      working_ahead_ -= ahead;
      if (--working_ > 0 || !soon_.empty() || !later_.empty()) continue;
      // Each thread would keep the most that any of its jobs has held. Giving it back sooner slows the other jobs.
      lock.unlock();
      malloc_trim(0);
      lock.lock();
    }
  }

  int max_threads_;
  std::size_t remembered_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::map<std::string, std::shared_ptr<Job>> jobs_;
  std::deque<std::string> oldest_first_;
  std::deque<std::shared_ptr<Job>> soon_;
  std::deque<std::shared_ptr<Job>> later_;
  int working_ = 0;
  int working_ahead_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace convtune
