#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <set>
#include <vector>

namespace convtune {

/// Hands jobs, numbered from 0, to whichever device is free, nearly in order.
///
/// A worker compiles for a job well before it starts, so each job is meant for one device from the outset. Another
/// takes it when that one falls behind.
class JobQueue {
 public:
  JobQueue(std::size_t jobs, std::size_t devices);

  /// Nothing if every job that waits has failed on this device.
  std::optional<std::size_t> take(std::size_t device);

  /// The next few that are meant for the device.
  std::vector<std::size_t> upcoming(std::size_t device) const;

  /// The job failed on this device, and waits for another. False, and it is dropped, if none is left to try.
  bool put_back(std::size_t job, std::size_t device);

  /// False if it was the last device.
  bool retire(std::size_t device);

  const std::deque<std::size_t>& waiting() const { return waiting_; }

 private:
  std::size_t meant_for(std::size_t job) const;

  std::deque<std::size_t> waiting_;
  std::vector<std::size_t> devices_;                        ///< those at work
  std::set<std::pair<std::size_t, std::size_t>> failures_;  ///< job and device
};

}  // namespace convtune
