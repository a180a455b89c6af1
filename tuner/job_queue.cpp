#include "tuner/job_queue.hpp"

#include <algorithm>
#include <numeric>

namespace convtune {
namespace {

// Enough to keep all cores compiling while the GPU measures.
constexpr std::size_t kJobsAhead = 6;
// How many jobs of its own a device may run ahead of the queue's head.
constexpr std::size_t kLongestLead = 2;

}  // namespace

JobQueue::JobQueue(std::size_t jobs, std::size_t devices) : waiting_(jobs), devices_(devices) {
  std::iota(waiting_.begin(), waiting_.end(), 0);
  std::iota(devices_.begin(), devices_.end(), 0);
}

std::size_t JobQueue::meant_for(std::size_t job) const { return devices_[job % devices_.size()]; }

std::optional<std::size_t> JobQueue::take(std::size_t device) {
  const auto may_try = [&](std::size_t job) { return !failures_.contains({job, device}); };
  const auto first = std::ranges::find_if(waiting_, may_try);
  if (first == waiting_.end()) return std::nullopt;
  const auto near_end = std::find_if(first, waiting_.end(),
                                     [&](std::size_t job) { return job >= *first + kLongestLead * devices_.size(); });
  const auto own =
      std::find_if(first, near_end, [&](std::size_t job) { return meant_for(job) == device && may_try(job); });
  const auto taken = own == near_end ? first : own;
  const std::size_t job = *taken;
  waiting_.erase(taken);
  return job;
}

std::vector<std::size_t> JobQueue::upcoming(std::size_t device) const {
  std::vector<std::size_t> jobs;
  for (auto job = waiting_.begin(); job != waiting_.end() && jobs.size() < kJobsAhead; ++job) {
    if (meant_for(*job) == device) jobs.push_back(*job);
  }
  return jobs;
}

bool JobQueue::put_back(std::size_t job, std::size_t device) {
  failures_.emplace(job, device);
  if (std::ranges::all_of(devices_, [&](std::size_t other) { return failures_.contains({job, other}); })) return false;
  waiting_.insert(std::ranges::lower_bound(waiting_, job), job);
  return true;
}

bool JobQueue::retire(std::size_t device) {
  std::erase(devices_, device);
  return !devices_.empty();
}

}  // namespace convtune
