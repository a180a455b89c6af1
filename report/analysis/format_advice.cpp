#include <fmt/format.h>

#include <utility>

#include "report/analysis/advice.hpp"
#include "report/analysis/change.hpp"
#include "report/analysis/verdict.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

using TensorFormat = std::pair<DataType, Layout>;

/// A format's solved layers, by their problems with the format left out.
using LayersByShape = std::map<Problem, std::vector<std::size_t>>;

/// A move from one format to another, over the layers that were measured in both.
struct FormatMove {
  TensorFormat from;
  TensorFormat to;
  Timing from_total;
  Timing to_total;
  std::multimap<double, std::size_t, std::greater<>> by_saving;  ///< the layers in `from`
  std::size_t losers = 0;                                        ///< those that are clearly slower in `to`

  double speed_up() const { return by_saving.empty() ? 0 : from_total.time_us / to_total.time_us; }
  bool changes_layout() const { return from.first == to.first; }
  std::string_view destination() const { return changes_layout() ? name_of(to.second) : name_of(to.first); }
  bool pays() const { return is_clearly_faster(to_total, from_total, kGoodEnoughWithin); }
};

FormatMove weigh_move(const LayerRefs& layers, const std::map<TensorFormat, LayersByShape>& formats, TensorFormat from,
                      TensorFormat to) {
  FormatMove move{.from = from, .to = to};
  for (const auto& [shape, indices] : formats.at(from)) {
    const auto other = formats.at(to).find(shape);
    if (other == formats.at(to).end()) continue;
    const Timing& after = *winner_of(*layers[other->second.front()])->timing;
    for (const std::size_t index : indices) {
      const Timing& before = *winner_of(*layers[index])->timing;
      const std::int64_t count = layers[index]->layer.count;
      add_calls(move.from_total, before, count);
      add_calls(move.to_total, after, count);
      move.by_saving.emplace(static_cast<double>(count) * (before.time_us - after.time_us), index);
      if (is_clearly_faster(before, after)) ++move.losers;
    }
  }
  return move;
}

std::string move_title(const FormatMove& move) {
  const std::string from = format_name(move.from.first, move.from.second);
  const std::string to = format_name(move.to.first, move.to.second);
  return move.pays() ? fmt::format("{} is {} as fast as {}", to, typeset_ratio(move.speed_up()), from)
                     : fmt::format("No clear gain from {} over {}", to, from);
}

std::string move_evidence(const FormatMove& move) {
  return fmt::format("{} against {} on the {} measured in both{}.", typeset_time(move.to_total.time_us),
                     typeset_time(move.from_total.time_us), count_of(move.by_saving.size(), "layer"),
                     move.losers > 0 ? fmt::format(", and is slower on {} of them", move.losers) : "");
}

/// The moves all lead to one layout or to one type, and all pay or all do not.
Advice describe_moves(const std::vector<FormatMove>& moves) {
  const FormatMove& first = moves.front();
  Advice advice{.kind = first.pays() ? Advice::Kind::gain : Advice::Kind::note};
  if (moves.size() == 1) {
    advice.title = move_title(first);
    advice.text = "It takes " + move_evidence(first);
  } else {
    advice.title = first.pays() ? fmt::format("The {1} {0} is faster in these cases", first.destination(),
                                              first.changes_layout() ? "layout" : "type")
                                : fmt::format("No clear gain from {} in some types", first.destination());
    for (const FormatMove& move : moves)
      advice.details.push_back(move_title(move) + ": it takes " + move_evidence(move));
  }
  if (first.pays()) {
    advice.text += advice.text.empty() ? "" : " ";
    advice.text += first.changes_layout() ? "Converting between layouts is not counted."
                                          : "What the type does to your model's accuracy was not measured.";
  }
  std::multimap<double, std::size_t, std::greater<>> by_saving;
  for (const FormatMove& move : moves) by_saving.insert(move.by_saving.begin(), move.by_saving.end());
  for (const auto& [saving, index] : by_saving) advice.layers.push_back(index);
  return advice;
}

/// From each format: to the other layout if that is faster at all, and to the fastest type if that pays.
std::vector<FormatMove> moves_worth_naming(const LayerRefs& layers,
                                           const std::map<TensorFormat, LayersByShape>& formats) {
  std::vector<FormatMove> moves;
  for (const auto& [from, shapes] : formats) {
    FormatMove best_type;
    for (const auto& [to, other_shapes] : formats) {
      if (to == from) continue;
      const FormatMove move = weigh_move(layers, formats, from, to);
      if (move.changes_layout() && move.speed_up() > 1) moves.push_back(move);
      if (to.second == from.second && move.pays() && move.speed_up() > best_type.speed_up()) best_type = move;
    }
    if (best_type.speed_up() > 0) moves.push_back(best_type);
  }
  return moves;
}

}  // namespace

std::vector<Advice> advise_on_formats(const LayerRefs& layers) {
  std::map<TensorFormat, LayersByShape> formats;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    Problem shape = layers[i]->layer.problem;
    const TensorFormat format{std::exchange(shape.dtype, {}), std::exchange(shape.layout, {})};
    if (winner_of(*layers[i])) formats[format][shape].push_back(i);
  }
  std::map<std::pair<bool, std::string_view>, std::vector<FormatMove>> alike;
  for (const FormatMove& move : moves_worth_naming(layers, formats))
    alike[{move.pays(), move.destination()}].push_back(move);
  std::vector<Advice> advice;
  for (const auto& [key, moves] : alike) advice.push_back(describe_moves(moves));
  return advice;
}

}  // namespace convtune
