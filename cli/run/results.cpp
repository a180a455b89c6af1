#include "cli/run/results.hpp"

#include <fmt/format.h>

#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "report/figures.hpp"
#include "report/page/html.hpp"
#include "report/terminal/summary.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

void note_left_alone(const std::string& path) { print_line("note: with no valid result, {} is left as it was", path); }

}  // namespace

RunResults::RunResults(const RunOptions& options, const Limits& limits)
    : options_(options), limits_(limits), costs_(limits) {
  if (options.csv) csv_.emplace(*options.csv);
}

void RunResults::add(std::size_t place, LayerResult result, bool has_excluded, bool is_shown) {
  if (has_excluded) costs_.add(result);
  exclude_all(result.candidates, limits_);
  if (winner_of(result) != nullptr) ++solved_;
  std::set<std::string> disturbances;
  for (const Measurement& candidate : result.candidates) {
    if (const auto cause = disturbance_of(candidate); !cause.empty()) disturbances.emplace(cause);
  }
  for (const std::string& cause : disturbances) ++disturbed_layers_[cause];

  if (csv_) csv_->add(result);
  const bool lists_all = options_.list_all || !options_.configs.empty();
  if (is_shown) print_ranking(result, lists_all ? RankingDetail::all : RankingDetail::finalists);
  // The summary needs only the finalists and what ran out of time, and a long sweep has hundreds of others a layer.
  if (!options_.html) {
    std::erase_if(result.candidates, [](const Measurement& m) {
      return m.stage != Stage::final && m.roles.empty() && m.reason != kOutOfTime;
    });
    result.candidates.shrink_to_fit();
  }
  results_.emplace(place, std::move(result));
}

void RunResults::print_ranking(const LayerResult& result, RankingDetail detail) {
  try {
    print_output(format_ranking(result, detail) + "\n");
  } catch (const std::runtime_error&) {
    if (!options_.cache && !options_.csv && !options_.html) throw;
    lost_output_ = std::current_exception();
  }
}

std::vector<LayerResult> RunResults::finish() {
  // An empty shard leaves its file too, so that it does not look lost.
  if (csv_ && results_.empty()) csv_->flush();
  if (csv_ && !csv_->is_written()) note_left_alone(*options_.csv);
  std::vector<LayerResult> in_order;
  for (auto& [place, result] : results_) in_order.push_back(std::move(result));
  if (options_.html && solved_ == 0 && !in_order.empty() && std::filesystem::is_regular_file(*options_.html)) {
    note_left_alone(*options_.html);
  } else if (options_.html) {
    replace_file(*options_.html, html_report(in_order));
  }
  return in_order;
}

bool RunResults::print_summary(const std::vector<LayerResult>& layers) const {
  if (lost_output_) std::rethrow_exception(lost_output_);
  if (solved_ == 0) return false;
  print_output(format_summary(layers) + costs_.format(solved_));
  warn_of_disturbances();
  return true;
}

void RunResults::warn_of_disturbances() const {
  for (const auto& [cause, layers] : disturbed_layers_) {
    print_line("warning: {} had samples taken while {}; their notes say which{}", count_of(layers, "layer"), cause,
               options_.cache ? ", and --retune measures again" : "");
  }
}

}  // namespace convtune
