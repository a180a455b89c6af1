#include "report/summary.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <vector>

#include "report/figures.hpp"
#include "report/table.hpp"

namespace convtune {
namespace {

constexpr std::size_t kSummaryIndent = 2;

using Layers = std::vector<const LayerResult*>;
using TimeOf = std::function<std::optional<double>(const LayerResult&)>;

/// One way of choosing against the winners, over the layers where it has a time.
struct Cost {
  double time_us = 0;
  double winners_us = 0;
  std::size_t layers = 0;
  double worst_ratio = 0;
  const LayerResult* worst = nullptr;
};

/// Every layer of `solved` has a winner.
Cost cost_of(const Layers& solved, const TimeOf& time_of) {
  Cost cost;
  for (const LayerResult* result : solved) {
    const std::optional<double> time_us = time_of(*result);
    if (!time_us) continue;
    const double winner_us = winner_of(*result)->cost_us(result->objective);
    const auto count = static_cast<double>(result->layer.count);
    cost.time_us += count * *time_us;
    cost.winners_us += count * winner_us;
    ++cost.layers;
    if (*time_us / winner_us > cost.worst_ratio) {
      cost.worst_ratio = *time_us / winner_us;
      cost.worst = result;
    }
  }
  return cost;
}

Cost role_cost(const Layers& solved, Role role) {
  return cost_of(solved, [role](const LayerResult& result) {
    const Measurement* holder = role == Role::winner ? winner_of(result) : timed_role(result, role);
    return holder ? std::optional(holder->cost_us(result.objective)) : std::nullopt;
  });
}

std::string costs_table(const Layers& solved) {
  Cost limit = cost_of(solved, [](const LayerResult& r) { return limit_us(r.layer.problem, r.ceilings); });
  limit.worst = nullptr;
  const std::vector<std::pair<std::string, Cost>> costs{{"convtune's winners", role_cost(solved, Role::winner)},
                                                        {"cuDNN's best", role_cost(solved, Role::cudnn_best)},
                                                        {"graph heuristic", role_cost(solved, Role::heuristic)},
                                                        {"Find", role_cost(solved, Role::find)},
                                                        {"Get_v7", role_cost(solved, Role::get_v7)},
                                                        {"hardware limit", limit}};
  std::vector<TableRow> rows;
  bool any_is_partial = false;
  for (const auto& [name, cost] : costs) {
    if (cost.layers == 0) continue;
    const bool is_partial = cost.layers < solved.size();
    any_is_partial = any_is_partial || is_partial;
    const bool has_worst = cost.worst != nullptr && cost.worst_ratio > 1;
    rows.push_back({name, format_time(cost.time_us), format_ratio(cost.time_us / cost.winners_us),
                    is_partial ? fmt::format("{} of {}", cost.layers, solved.size()) : "",
                    has_worst ? format_ratio(cost.worst_ratio) : "", has_worst ? label_of(cost.worst->layer) : ""});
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

std::string wins_line(const Layers& solved) {
  std::map<std::string, int> wins;
  for (const LayerResult* result : solved) ++wins[winner_of(*result)->provider];
  std::vector<std::pair<std::string, int>> ranked(wins.begin(), wins.end());
  std::ranges::stable_sort(ranked, std::greater{}, &std::pair<std::string, int>::second);
  std::vector<std::string> parts;
  parts.reserve(ranked.size());
  for (const auto& [provider, count] : ranked) parts.push_back(fmt::format("{} {}", provider, count));
  return wrap(fmt::format("Layers won: {}", fmt::join(parts, ", ")), kSummaryIndent);
}

std::string unsolved_line(std::vector<std::string> labels) {
  constexpr std::size_t most_named = 20;
  const std::size_t count = labels.size();
  if (count > most_named) {
    labels.resize(most_named);
    labels.push_back(fmt::format("and {} more", count - most_named));
  }
  return wrap(fmt::format("No valid candidate, and in no total, for {}: {}",
                          count_of(static_cast<double>(count), "layer"), fmt::join(labels, ", ")),
              kSummaryIndent);
}

std::string device_summary(const Layers& layers) {
  Layers solved;
  std::vector<std::string> unsolved;
  double calls = 0;
  for (const LayerResult* result : layers) {
    calls += static_cast<double>(result->layer.count);
    if (winner_of(*result)) {
      solved.push_back(result);
    } else {
      unsolved.push_back(label_of(result->layer));
    }
  }
  const LayerResult& first = *layers.front();
  std::string text = wrap(fmt::format("Summary of {} ({}) on {}{}{}, weighted by count",
                                      count_of(static_cast<double>(layers.size()), "layer"), count_of(calls, "call"),
                                      first.environment.gpu, first.l2 == L2Mode::warm ? " with a warm L2" : "",
                                      first.objective == Objective::eager ? ", launched eagerly" : ""));
  if (!solved.empty()) text += costs_table(solved) + wins_line(solved);
  if (!unsolved.empty()) text += unsolved_line(std::move(unsolved));
  return text;
}

}  // namespace

std::string format_summary(std::span<const LayerResult> results) {
  if (results.empty()) return "No layers to summarise.\n";
  std::map<std::tuple<std::string, L2Mode, Objective>, Layers> devices;
  for (const LayerResult& result : results)
    devices[{result.environment.gpu, result.l2, result.objective}].push_back(&result);
  std::string text;
  for (const auto& [device, layers] : devices) text += (text.empty() ? "" : "\n") + device_summary(layers);
  return text;
}

}  // namespace convtune
