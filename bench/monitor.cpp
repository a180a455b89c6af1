#include "bench/monitor.hpp"

#include <mutex>
#include <thread>
#include <utility>

#include "bench/stopwatch.hpp"

namespace convtune {
namespace {

constexpr std::chrono::milliseconds kProbePeriod(100);
// A probe that is stuck must not leave its last word standing.
constexpr double kReadingLifeS = 1;

struct Readings {
  std::mutex mutex;
  std::string latest;
  Stopwatch age;
  std::string unseen;  ///< the last trouble since somebody looked
};

void keep_probing(const std::function<TroubleProbe()>& open_probe, const std::weak_ptr<Readings>& wanted) {
  for (const TroubleProbe probe = open_probe(); probe; std::this_thread::sleep_for(kProbePeriod)) {
    const std::string trouble = probe();
    const auto readings = wanted.lock();
    if (!readings) return;
    const std::scoped_lock lock(readings->mutex);
    readings->latest = trouble;
    readings->age = {};
    if (!trouble.empty()) readings->unseen = trouble;
  }
}

class PollingMonitor : public Monitor {
 public:
  explicit PollingMonitor(std::function<TroubleProbe()> open_probe) {
    std::thread(keep_probing, std::move(open_probe), std::weak_ptr(readings_)).detach();
  }

  std::string look() override {
    const std::scoped_lock lock(readings_->mutex);
    const std::string unseen = std::exchange(readings_->unseen, "");
    return unseen.empty() && readings_->age.elapsed_s() < kReadingLifeS ? readings_->latest : unseen;
  }

  void pause() override { std::this_thread::sleep_for(kProbePeriod / 4); }
  double elapsed_s() const override { return stopwatch_.elapsed_s(); }

 private:
  std::shared_ptr<Readings> readings_ = std::make_shared<Readings>();
  Stopwatch stopwatch_;
};

}  // namespace

std::unique_ptr<Monitor> start_monitor(std::function<TroubleProbe()> open_probe) {
  return std::make_unique<PollingMonitor>(std::move(open_probe));
}

}  // namespace convtune
