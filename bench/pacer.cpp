#include "bench/pacer.hpp"

#include <algorithm>

namespace convtune {
namespace {

// On an H100, bursts of this length and this share of its peak rate hold the highest clock, 1.97 GHz, for good.
// Without rests it wanders between 1.2 and 1.6 GHz, and a call takes up to half as long again.
constexpr double kBurstUs = 2000;
constexpr double kShareOfPeak = 0.4;
// A run that would be owed more is itself too long to end at the clock that it started with.
constexpr double kLongestRestUs = 30'000;

}  // namespace

int samples_per_burst(double load_us, int count) {
  return load_us * count <= kBurstUs ? count : std::max(static_cast<int>(kBurstUs / load_us), 1);
}

double rest_after_us(double load_us, double elapsed_us) {
  // Winograd and FFT can beat the peak, since they do less arithmetic.
  return std::clamp(std::min(load_us, elapsed_us) / kShareOfPeak - elapsed_us, 0.0, kLongestRestUs);
}

void Pacer::run(double load_us, const std::function<void()>& burst) {
  // A core that wakes from sleep would be late with the first launch.
  double start_us = clock_.elapsed_us();
  while (start_us < rested_at_us_) start_us = clock_.elapsed_us();
  burst();
  const double end_us = clock_.elapsed_us();
  rested_at_us_ = end_us + rest_after_us(load_us, end_us - start_us);
}

}  // namespace convtune
