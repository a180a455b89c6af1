// A GPU that multiplies at its peak for some 30 ms reaches its power cap. Its clock then falls by a quarter, later by
// more, and swings for as long as the load lasts. Rests between samples keep the clock where it starts.
#pragma once

#include <functional>

#include "bench/stopwatch.hpp"

namespace convtune {

/// How many of `count` samples may run back to back. `load_us` is what one's arithmetic takes at the device's peak
/// rate.
int samples_per_burst(double load_us, int count);

/// How long the device must idle after a burst that took `elapsed_us`.
double rest_after_us(double load_us, double elapsed_us);

class Pacer {
 public:
  /// Waits out the rest that the last burst is owed. `burst` must return only once the device has finished.
  void run(double load_us, const std::function<void()>& burst);

 private:
  Stopwatch clock_;
  double rested_at_us_ = 0;
};

}  // namespace convtune
