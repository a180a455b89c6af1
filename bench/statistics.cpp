#include "bench/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace convtune {
namespace {

/// How many samples can be dropped from each end while the rest still hold the true median with 95% confidence. The
/// number of samples below the median is binomial.
std::size_t droppable_samples(std::size_t count) {
  const auto n = static_cast<double>(count);
  double tail = 0;
  for (std::size_t below = 0;; ++below) {
    const auto k = static_cast<double>(below);
    tail += std::exp(std::lgamma(n + 1) - std::lgamma(k + 1) - std::lgamma(n - k + 1) - n * std::numbers::ln2);
    if (tail > 0.025) return below == 0 ? 0 : below - 1;
  }
}

}  // namespace

Timing summarize(std::vector<double> samples_us) {
  std::ranges::sort(samples_us);
  const std::size_t count = samples_us.size();
  const std::size_t dropped = droppable_samples(count);
  return {.time_us = (samples_us.at((count - 1) / 2) + samples_us.at(count / 2)) / 2,
          .low_us = samples_us.at(dropped),
          .high_us = samples_us.at(count - 1 - dropped),
          .samples = static_cast<int>(count)};
}

}  // namespace convtune
