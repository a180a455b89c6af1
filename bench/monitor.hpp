#pragma once

#include <memory>

#include "bench/nvml.hpp"

namespace convtune {

/// Watches a device for what spoils samples.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// What is wrong now, or was at any time since the last look; empty if nothing. It never waits.
  virtual std::string look() = 0;
  /// Waits a moment, for things to change.
  virtual void pause() = 0;
  /// Since the watch began.
  virtual double elapsed_s() const = 0;
};

/// Opens a probe and asks it ten times a second, on a thread that nothing waits for. So a probe that is null, slow or
/// stuck only leaves the monitor blind.
std::unique_ptr<Monitor> start_monitor(std::function<TroubleProbe()> open_probe);

}  // namespace convtune
