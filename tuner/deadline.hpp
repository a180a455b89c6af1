#pragma once

#include <algorithm>
#include <atomic>
#include <limits>
#include <optional>

#include "bench/stopwatch.hpp"

namespace convtune {

/// When a run must end, counted from now. Any thread may use it.
class Deadline {
 public:
  explicit Deadline(std::optional<double> budget_s = {})
      : budget_s_(budget_s.value_or(std::numeric_limits<double>::infinity())) {}

  double elapsed_s() const { return stopwatch_.elapsed_s(); }

  /// Nothing new should start.
  bool has_passed() const { return is_cancelled_ || elapsed_s() >= budget_s_; }
  /// The time for finishing what had started is over too.
  bool is_overdue() const { return is_cancelled_ || elapsed_s() >= budget_s_ + std::max(2.0, budget_s_ / 10); }

  void cancel() { is_cancelled_ = true; }

 private:
  Stopwatch stopwatch_;
  double budget_s_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace convtune
