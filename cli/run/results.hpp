#pragma once

#include <exception>

#include "cli/run/run.hpp"
#include "formats/results/results_file.hpp"
#include "report/terminal/limit_costs.hpp"
#include "report/terminal/ranking.hpp"

namespace convtune {

/// Takes a run's layers as they end, and gives the results files and the summary.
class RunResults {
 public:
  /// `options` must outlive it.
  RunResults(const RunOptions& options, const Limits& limits);

  /// `place` is the layer's among the inputs. Marks what the limits exclude. `has_excluded` says whether that was
  /// measured too. The ranking is printed if `is_shown`.
  void add(std::size_t place, LayerResult result, bool has_excluded, bool is_shown);

  /// Writes what is left to write, and gives up the layers, in the inputs' order.
  std::vector<LayerResult> finish();

  /// False if no layer has a winner. Throws if standard output has failed, now or earlier.
  bool print_summary(const std::vector<LayerResult>& layers) const;

 private:
  /// A run that has files to write outlives a failure of standard output.
  void print_ranking(const LayerResult& result, RankingDetail detail);
  void warn_of_disturbances() const;

  const RunOptions& options_;
  Limits limits_;
  LimitCosts costs_;
  std::optional<ResultsFile> csv_;
  std::map<std::size_t, LayerResult> results_;
  std::size_t solved_ = 0;
  std::map<std::string, int> disturbed_layers_;  ///< by cause
  std::exception_ptr lost_output_;
};

}  // namespace convtune
