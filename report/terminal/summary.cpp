#include "report/terminal/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "report/analysis/verdict.hpp"
#include "report/figures.hpp"
#include "report/labels.hpp"
#include "report/terminal/table.hpp"

namespace convtune {
namespace {

constexpr std::size_t kSummaryIndent = 2;

std::string costs_table(const LayerRefs& solved, const LayerLabels& labels) {
  ModelTotals totals = total_up(solved);
  totals.limit.worst = nullptr;
  const std::vector<std::pair<std::string, ChoiceTotal>> costs{{"convtune's winners", totals.by_role[Role::winner]},
                                                               {"cuDNN, relaid", totals.relaid_cudnn},
                                                               {"cuDNN's best", totals.by_role[Role::cudnn_best]},
                                                               {"graph heuristic", totals.by_role[Role::heuristic]},
                                                               {"Find", totals.by_role[Role::find]},
                                                               {"Get_v7", totals.by_role[Role::get_v7]},
                                                               {"measured ceilings", totals.limit}};
  std::vector<TableRow> rows;
  bool any_is_partial = false;
  for (const auto& [name, cost] : costs) {
    if (cost.layers == 0) continue;
    const bool is_partial = cost.layers < solved.size();
    any_is_partial = any_is_partial || is_partial;
    const bool has_worst = cost.worst != nullptr;
    rows.push_back({name, format_time(cost.time_us), format_ratio(cost.ratio()),
                    is_partial ? fmt::format("{} of {}", cost.layers, solved.size()) : "",
                    has_worst ? format_ratio(cost.worst_ratio) : "", has_worst ? labels.of(cost.worst->layer) : ""});
  }
  const std::vector<Column> columns{{"choice"},
                                    {"total time", Align::right},
                                    {"against winners", Align::right},
                                    {"layers", Align::right},
                                    {"worst", Align::right},
                                    {"worst layer", Align::left, 20}};
  std::string text = format_table(columns, rows, kSummaryIndent);
  if (any_is_partial) {
    text += wrap("A row with a number of layers has a valid time on only those, and is set against their winners.",
                 kSummaryIndent);
  }
  return text;
}

/// Nothing unless the run was one of `bench --sustained`.
std::string sustained_line(const LayerRefs& solved) {
  ChoiceTotal winners;  // against their times with rests
  ChoiceTotal cudnn;    // against the winners under the same load
  for (const LayerResult* result : solved) {
    const Measurement& winner = *winner_of(*result);
    if (!winner.sustained_us) continue;
    winners.add(*result, *winner.sustained_us, winner.time_us());
    if (const Measurement* best = timed_role(*result, Role::cudnn_best); best != nullptr && best->sustained_us)
      cudnn.add(*result, *best->sustained_us, *winner.sustained_us);
  }
  if (winners.layers == 0) return "";
  const auto scope = [&](const ChoiceTotal& total) {
    return total.layers < solved.size() ? fmt::format(" on {} of {} layers", total.layers, solved.size()) : "";
  };
  std::string text = fmt::format("Under continuous load, the winners take {}{}, {} their time with rests.",
                                 format_time(winners.time_us), scope(winners), format_ratio(winners.ratio()));
  if (cudnn.layers > 0) {
    text += fmt::format(" cuDNN's best takes {}{}, {} theirs.", format_time(cudnn.time_us), scope(cudnn),
                        format_ratio(cudnn.ratio()));
  }
  return wrap(text, kSummaryIndent);
}

std::string wins_line(const LayerRefs& solved) {
  std::map<std::string, int> wins;
  for (const LayerResult* result : solved) ++wins[winner_of(*result)->provider];
  std::vector<std::pair<std::string, int>> ranked(wins.begin(), wins.end());
  std::ranges::stable_sort(ranked, std::greater{}, &std::pair<std::string, int>::second);
  std::vector<std::string> parts;
  parts.reserve(ranked.size());
  for (const auto& [provider, count] : ranked) parts.push_back(fmt::format("{} {}", provider, count));
  return wrap(fmt::format("Layers won: {}", fmt::join(parts, ", ")), kSummaryIndent);
}

std::string unsolved_line(std::string_view why, std::vector<std::string> labels) {
  constexpr std::size_t most_named = 20;
  const std::size_t count = labels.size();
  if (count > most_named) {
    labels.resize(most_named);
    labels.push_back(fmt::format("and {} more", count - most_named));
  }
  return wrap(fmt::format("{}, and in no total, for {}: {}", why, count_of(count, "layer"), fmt::join(labels, ", ")),
              kSummaryIndent);
}

std::string device_summary(const DeviceResults& device) {
  const LayerRefs& layers = device.layers;
  const LayerLabels labels(layers);
  LayerRefs solved;
  std::map<std::string_view, std::vector<std::string>> unsolved;
  double calls = 0;
  for (const LayerResult* result : layers) {
    calls += static_cast<double>(result->layer.count);
    if (winner_of(*result)) {
      solved.push_back(result);
    } else {
      unsolved[why_no_winner(*result)].push_back(labels.of(result->layer));
    }
  }
  std::string text = wrap(fmt::format("Summary of {} ({}) on {}, weighted by count", count_of(layers.size(), "layer"),
                                      count_of(calls, "call"), device.title));
  if (!solved.empty()) text += costs_table(solved, labels) + sustained_line(solved) + wins_line(solved);
  for (const auto why : {kNoValidCandidate, kNoTime}) {
    if (unsolved.contains(why)) text += unsolved_line(why, unsolved[why]);
  }
  return text;
}

}  // namespace

std::string format_summary(std::span<const LayerResult> results) {
  if (results.empty()) return "No layers to summarise.\n";
  std::string text;
  for (const DeviceResults& device : split_by_device(results))
    text += (text.empty() ? "" : "\n") + device_summary(device);
  return text;
}

}  // namespace convtune
