#pragma once

#include <chrono>

namespace convtune {

/// Wall time on the host.
class Stopwatch {
 public:
  double elapsed_us() const { return std::chrono::duration<double, std::micro>(Clock::now() - start_).count(); }
  double elapsed_s() const { return elapsed_us() / 1e6; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

}  // namespace convtune
