#include "bench/sample_guard.hpp"

namespace convtune {
namespace {

constexpr int kMostRetakes = 2;
constexpr double kLongestWaitS = 1;
constexpr double kFirstAllowanceS = 2;
constexpr double kAllowedShare = 0.05;

}  // namespace

std::vector<double> SampleGuard::take(const std::function<std::vector<double>()>& sample) {
  if (!monitor_) return sample();
  for (int retakes = 0;; ++retakes) {
    const bool was_calm = await_calm();
    const double start_s = monitor_->elapsed_s();
    std::vector<double> samples = sample();
    std::string trouble = monitor_->look();
    if (trouble.empty()) return samples;
    if (!was_calm || retakes == kMostRetakes || !has_time()) {
      disturbance_ = std::move(trouble);
      return samples;
    }
    lost_s_ += monitor_->elapsed_s() - start_s;
  }
}

bool SampleGuard::await_calm() {
  monitor_->look();  // what is over by now touched no sample
  const double first_s = monitor_->elapsed_s();
  while (!monitor_->look().empty()) {
    const double start_s = monitor_->elapsed_s();
    is_lasting_ = is_lasting_ || start_s - first_s >= kLongestWaitS || !has_time();
    if (is_lasting_) return false;
    monitor_->pause();
    lost_s_ += monitor_->elapsed_s() - start_s;
  }
  is_lasting_ = false;
  return true;
}

bool SampleGuard::has_time() const {
  return lost_s_ < kFirstAllowanceS + kAllowedShare * (monitor_->elapsed_s() - lost_s_);
}

}  // namespace convtune
