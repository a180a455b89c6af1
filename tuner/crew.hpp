// Searches many layers on one device or several, from one queue.
#pragma once

#include "tuner/deadline.hpp"
#include "tuner/search.hpp"

namespace convtune {

struct Job {
  Layer layer;
  Precedent precedent;
};

/// Hears of every job's end exactly once. Calls come from any thread, one at a time. An exception ends the run.
class CrewListener {
 public:
  virtual ~CrewListener() = default;

  virtual void on_start(std::size_t job) = 0;
  virtual void on_result(std::size_t job, LayerResult result) = 0;
  /// No device could take the layer up, so no candidate is to blame.
  virtual void on_refusal(std::size_t job, Status status, const std::string& reason) = 0;
  /// The deadline came first.
  virtual void on_unreached(std::size_t job) = 0;
  /// The others take over its work.
  virtual void on_device_lost(std::size_t device, const std::string& reason) = 0;
};

/// Devices of one model, and how they are to search.
struct Crew {
  std::vector<std::unique_ptr<Testbed>> testbeds;
  Environment environment;
  SearchOptions search;
};

/// A layer that one device cannot take up goes to another. Throws MachineError if the last device is lost. If anything
/// is thrown, `deadline` is cancelled, to stop the other devices.
void run_jobs(const Crew& crew, std::span<const Job> jobs, Deadline& deadline, CrewListener& listener);

}  // namespace convtune
