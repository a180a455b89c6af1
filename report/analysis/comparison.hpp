// Two runs, problem by problem.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "report/analysis/change.hpp"
#include "report/analysis/devices.hpp"

namespace convtune {

/// One problem in both runs. A side with no valid time has none, and never both.
struct ComparedProblem {
  const LayerResult* result = nullptr;  ///< in the new run
  std::int64_t count = 0;               ///< in the new run, under all its names
  const Measurement* before = nullptr;
  const Measurement* after = nullptr;
  Change change = Change::same;

  bool has_both() const { return before != nullptr && after != nullptr; }
  /// These two need both times.
  double ratio() const { return after->time_us() / before->time_us(); }
  double lost_us() const { return static_cast<double>(count) * (after->time_us() - before->time_us()); }
};

/// It points into both runs.
struct RunComparison {
  Role role = Role::winner;
  std::vector<DeviceResults> old_devices;
  std::vector<DeviceResults> new_devices;
  std::vector<ComparedProblem> problems;  ///< the broken ones, then by time lost, then the fixed ones
  LayerRefs only_old;
  LayerRefs only_new;
  LayerRefs never_valid;  ///< in both runs, with a valid time in neither
  Timing old_total;       ///< over the problems with both times, weighted by count
  Timing new_total;

  std::size_t count(Change change) const;
};

/// Compares the time of `role` on each problem, whatever its name. Runs of one device each are matched though the
/// devices differ; otherwise a device is matched with itself.
RunComparison compare_runs(std::span<const LayerResult> old_run, std::span<const LayerResult> new_run,
                           Role role = Role::winner);

/// Whether the problem has lost its valid time, or is clearly slower by more than `share`.
bool regressed_beyond(const ComparedProblem& problem, double share);

}  // namespace convtune
