#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/analysis/advice.hpp"
#include "report/analysis/change.hpp"
#include "report/analysis/verdict.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

struct TensorFormat {
  DataType dtype{};
  Layout layout{};
  std::optional<DataType> output_dtype;

  std::string name() const { return format_name({.dtype = dtype, .layout = layout, .output_dtype = output_dtype}); }
  auto operator<=>(const TensorFormat&) const = default;
};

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
  bool changes_layout() const { return from.dtype == to.dtype && from.layout != to.layout; }
  bool quantises() const { return has_eight_bits(to.dtype) && !has_eight_bits(from.dtype); }
  std::string_view destination() const { return changes_layout() ? name_of(to.layout) : name_of(to.dtype); }
  bool pays() const { return is_clearly_faster(to_total, from_total, kGoodEnoughWithin); }
};

/// 8-bit layers of one shape may differ in their scales. The one with the same scales comes first.
const LayerResult& counterpart(const LayerRefs& layers, std::size_t index, const std::vector<std::size_t>& others) {
  const auto epilogue_of = [&](std::size_t i) { return layers[i]->layer.problem.epilogue; };
  const auto same = std::ranges::find(others, epilogue_of(index), epilogue_of);
  return *layers[same != others.end() ? *same : others.front()];
}

FormatMove weigh_move(const LayerRefs& layers, const std::map<TensorFormat, LayersByShape>& formats, TensorFormat from,
                      TensorFormat to) {
  FormatMove move{.from = from, .to = to};
  for (const auto& [shape, indices] : formats.at(from)) {
    Problem sought = shape;
    if (move.quantises()) sought.epilogue.scale = false;  // as in the keys of 8-bit layers
    const auto other = formats.at(to).find(sought);
    if (other == formats.at(to).end()) continue;
    for (const std::size_t index : indices) {
      const Timing& after = *winner_of(counterpart(layers, index, other->second))->timing;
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
  const std::string from = move.from.name();
  const std::string to = move.to.name();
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
    if (std::ranges::any_of(moves, &FormatMove::quantises)) advice.text += " Quantising the tensors is not counted.";
  }
  std::multimap<double, std::size_t, std::greater<>> by_saving;
  for (const FormatMove& move : moves) by_saving.insert(move.by_saving.begin(), move.by_saving.end());
  for (const auto& [saving, index] : by_saving) advice.layers.push_back(index);
  return advice;
}

/// From each format: to the other layout if that is faster at all, and to the fastest type if that pays. 8 bits ask
/// for a quantised model, so each move to them is named whatever it gains, and hides no move between wider types.
std::vector<FormatMove> moves_worth_naming(const LayerRefs& layers,
                                           const std::map<TensorFormat, LayersByShape>& formats) {
  std::vector<FormatMove> moves;
  for (const auto& [from, shapes] : formats) {
    FormatMove best_type;
    for (const auto& [to, other_shapes] : formats) {
      if (to == from) continue;
      const FormatMove move = weigh_move(layers, formats, from, to);
      if (move.quantises() ? move.speed_up() > 0 : move.changes_layout() && move.speed_up() > 1) moves.push_back(move);
      const bool is_alike = to.layout == from.layout && has_eight_bits(to.dtype) == has_eight_bits(from.dtype);
      if (is_alike && move.pays() && move.speed_up() > best_type.speed_up()) best_type = move;
    }
    if (best_type.speed_up() > 0) moves.push_back(best_type);
  }
  return moves;
}

}  // namespace

std::vector<Advice> advise_on_formats(const LayerRefs& layers) {
  std::map<TensorFormat, LayersByShape> formats;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Problem& problem = layers[i]->layer.problem;
    if (winner_of(*layers[i]))
      formats[{problem.dtype, problem.layout, problem.output_dtype}][without_format(problem)].push_back(i);
  }
  std::map<std::pair<bool, std::string_view>, std::vector<FormatMove>> alike;
  for (const FormatMove& move : moves_worth_naming(layers, formats))
    alike[{move.pays(), move.destination()}].push_back(move);
  std::vector<Advice> advice;
  for (const auto& [key, moves] : alike) advice.push_back(describe_moves(moves));
  return advice;
}

}  // namespace convtune
