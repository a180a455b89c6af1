#include "report/plots/sweep_charts.hpp"

#include <algorithm>
#include <numbers>

namespace convtune {
namespace {

constexpr std::size_t kMostSweepMaps = 12;
constexpr std::size_t kMostSweepLines = 24;

/// The longest slice of each kind, then the next longest of each, and so on. Equally long ones come by rising problem;
/// steps of the golden ratio take them from the last, and spread any number of picks over the whole range.
template <class Slice, class KindOf>
std::vector<Slice> take_in_turns(const std::vector<Slice>& slices, std::size_t most, KindOf kind_of) {
  std::map<std::string, std::vector<const Slice*>> kinds;
  for (const Slice& slice : slices) kinds[kind_of(slice)].push_back(&slice);
  std::multimap<std::size_t, const Slice*> by_turn;
  for (const auto& [kind, members] : kinds) {
    std::multimap<std::size_t, const Slice*, std::greater<>> by_length;
    std::vector<const Slice*> left(members.rbegin(), members.rend());
    for (double place = 0; !left.empty(); place = std::fmod(place + std::numbers::phi, 1)) {
      const auto pick = left.begin() + static_cast<std::ptrdiff_t>(place * static_cast<double>(left.size()));
      by_length.emplace((*pick)->layers.size(), *pick);
      left.erase(pick);
    }
    std::size_t turn = 0;
    for (const auto& [length, slice] : by_length) by_turn.emplace(turn++, slice);
  }
  std::vector<Slice> taken;
  for (const auto& [turn, slice] : by_turn) {
    if (taken.size() < most) taken.push_back(*slice);
  }
  return taken;
}

}  // namespace

SweepCharts sweep_charts(const LayerRefs& layers) {
  const std::vector<SweepGrid> grids = find_sweep_grids(layers);
  const std::vector<SweepLine> lines = find_sweep_lines(layers);
  const auto axes_of = [](const SweepGrid& grid) { return grid.columns->label() + grid.rows->label(); };
  const auto axis_of = [](const SweepLine& line) { return line.axis->label(); };
  const std::vector<SweepGrid> maps = take_in_turns(grids, kMostSweepMaps, axes_of);
  const std::vector<SweepLine> curves = take_in_turns(lines, kMostSweepLines, axis_of);
  SweepCharts drawn;
  for (std::size_t i = 0; i < std::max(maps.size(), curves.size()); ++i) {
    if (i < curves.size()) drawn.charts.push_back(sweep_line_chart(layers, curves[i]));
    if (i < maps.size()) drawn.charts.push_back(sweep_map_chart(layers, maps[i]));
  }
  drawn.left_out = grids.size() + lines.size() - drawn.charts.size();
  return drawn;
}

std::string draw_step_labels(const SweptAxis& axis, const std::vector<std::int64_t>& values, double height) {
  constexpr std::size_t characters_across = 38;
  std::size_t longest = 0;
  for (const std::int64_t value : values) longest = std::max(longest, axis.value_text(value).size());
  const std::size_t stride = (values.size() * (longest + 1) + characters_across - 1) / characters_across;
  std::string svg;
  for (std::size_t i = 0; i < values.size(); i += stride)
    svg += draw_x_label(step_middle(i, values.size()), height, axis.value_text(values[i]));
  return svg;
}

}  // namespace convtune
