#pragma once

#include "cli/run/files.hpp"
#include "report/terminal/limit_costs.hpp"

namespace convtune {

/// Takes a run's layers as they end, and gives the results files and the summary.
class RunResults {
 public:
  /// `options` must outlive it.
  RunResults(const RunOptions& options, const Limits& limits);

  /// `place` is the layer's among the inputs. Marks what the limits exclude. `has_excluded` says whether that was
  /// measured too. The ranking is printed if `is_shown`.
  void add(std::size_t place, LayerResult result, bool has_excluded, bool is_shown);

  /// Writes what is left to write, and prints the summary. False if no layer has a winner.
  bool finish();

 private:
  void warn_of_disturbances() const;

  const RunOptions& options_;
  Limits limits_;
  LimitCosts costs_;
  std::optional<ResultsFile> csv_;
  std::map<std::size_t, LayerResult> results_;
  std::size_t solved_ = 0;
  std::map<std::string, int> disturbed_layers_;  ///< by cause
};

}  // namespace convtune
