#include "report/terminal/limit_costs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "report/figures.hpp"
#include "report/terminal/table.hpp"

namespace convtune {

LimitCosts::LimitCosts(Limits limits) : limits_(std::move(limits)), idle_words_(limits_.denied) {
  const LimitSet all = limits_in_force(limits_);
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i]) rows_.push_back({std::string(name_of(static_cast<Limit>(i))), LimitSet().set(i)});
  }
  // Two limits that exclude the same candidate cost nothing singly.
  if (all.count() > 1) rows_.push_back({"all of them", all});
}

void LimitCosts::add(const LayerResult& result) {
  ++known_;
  const auto count = static_cast<double>(result.layer.count);
  const Measurement* winner = find_role(result.candidates, Role::winner);
  for (Row& row : rows_) {
    const Measurement* unbound = winner_without(result, limits_, row.lifted);
    if (winner == nullptr) {
      row.emptied += unbound != nullptr ? 1 : 0;
      continue;
    }
    const double with_us = winner->cost_us(result.objective);
    const double without_us = std::min(with_us, unbound->cost_us(result.objective));
    row.with_us += count * with_us;
    row.without_us += count * without_us;
    row.changed += without_us < with_us ? 1 : 0;
  }
  std::erase_if(idle_words_, [&](const std::string& word) {
    const Limits alone{.denied = {word}};
    return std::ranges::any_of(result.candidates, [&](const Measurement& m) { return !allows(alone, m); });
  });
}

std::string LimitCosts::format(std::size_t layers) const {
  constexpr std::size_t indent = 2;
  if (rows_.empty() || layers == 0) return "";
  const std::string unknown =
      "What the limits cost is not known for a layer whose excluded candidates were skipped, or not kept in the cache.";
  if (known_ == 0) return wrap(unknown, indent);
  std::vector<TableRow> table;
  for (const Row& row : rows_) {
    const bool has_time = row.without_us > 0;
    table.push_back({row.name, has_time ? format_time(row.without_us) : "",
                     has_time ? format_time(row.with_us - row.without_us) : "",
                     has_time ? format_ratio(row.with_us / row.without_us) : "",
                     has_time ? fmt::format("{} of {}", row.changed, known_) : "",
                     row.emptied > 0 ? count_of(row.emptied, "layer") : ""});
  }
  std::string text = format_table({{"limit"},
                                   {"total without it", Align::right},
                                   {"it costs", Align::right},
                                   {"ratio", Align::right},
                                   {"layers slowed", Align::right},
                                   {"left with no candidate", Align::right}},
                                  table, indent);
  if (known_ < layers) text += wrap(fmt::format("That is for {} of {} layers. {}", known_, layers, unknown), indent);
  if (!idle_words_.empty())
    text += wrap(fmt::format("No candidate there matches --deny {}.", fmt::join(idle_words_, ",")), indent);
  return text;
}

}  // namespace convtune
