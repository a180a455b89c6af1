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

Advice describe_move(const FormatMove& move) {
  const std::string from = format_name(move.from.first, move.from.second);
  const std::string to = format_name(move.to.first, move.to.second);
  Advice advice{.kind = move.pays() ? Advice::Kind::gain : Advice::Kind::note};
  advice.title = move.pays() ? fmt::format("{} is {} as fast as {}", to, typeset_ratio(move.speed_up()), from)
                             : fmt::format("No clear gain from {} over {}", to, from);
  advice.text =
      fmt::format("It takes {} against {}, on the {} measured in both", typeset_time(move.to_total.time_us),
                  typeset_time(move.from_total.time_us), count_of(static_cast<double>(move.by_saving.size()), "layer"));
  advice.text += move.losers > 0 ? fmt::format(", and is slower on {} of them.", move.losers) : ".";
  if (move.pays()) {
    advice.text += move.from.first == move.to.first ? " Converting between layouts is not counted."
                                                    : " What the type does to your model's accuracy was not measured.";
  }
  for (const auto& [saving, index] : move.by_saving) advice.layers.push_back(index);
  return advice;
}

}  // namespace

std::vector<Advice> advise_on_formats(const LayerRefs& layers) {
  std::map<TensorFormat, LayersByShape> formats;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    Problem shape = layers[i]->layer.problem;
    const TensorFormat format{std::exchange(shape.dtype, {}), std::exchange(shape.layout, {})};
    if (winner_of(*layers[i])) formats[format][shape].push_back(i);
  }
  std::vector<Advice> advice;
  for (const auto& [from, shapes] : formats) {
    FormatMove best_type;
    for (const auto& [to, other_shapes] : formats) {
      if (to == from) continue;
      FormatMove move = weigh_move(layers, formats, from, to);
      // Each pair of layouts is spoken of once, from the slower.
      if (to.first == from.first && move.speed_up() > 1) advice.push_back(describe_move(move));
      if (to.second == from.second && move.pays() && move.speed_up() > best_type.speed_up())
        best_type = std::move(move);
    }
    if (best_type.speed_up() > 0) advice.push_back(describe_move(best_type));
  }
  return advice;
}

}  // namespace convtune
