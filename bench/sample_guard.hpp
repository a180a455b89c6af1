#pragma once

#include <utility>
#include <vector>

#include "bench/monitor.hpp"

namespace convtune {

/// Waits out trouble that passes and retakes the samples that it touched. Trouble that lasts is only noted, and all the
/// waiting and retaking adds at most two seconds and a twentieth to a run.
class SampleGuard {
 public:
  /// With no monitor, it sees no trouble.
  explicit SampleGuard(std::unique_ptr<Monitor> monitor = nullptr) : monitor_(std::move(monitor)) {}

  std::vector<double> take(const std::function<std::vector<double>()>& sample);

  /// What troubled the samples that were kept since the last call; empty if nothing.
  std::string disturbance() { return std::exchange(disturbance_, ""); }

 private:
  /// False if the trouble lasts.
  bool await_calm();
  bool has_time() const;

  std::unique_ptr<Monitor> monitor_;
  std::string disturbance_;
  double lost_s_ = 0;
  bool is_lasting_ = false;
};

}  // namespace convtune
