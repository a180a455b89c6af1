#include <fmt/format.h>

#include <algorithm>

#include "report/analysis/algorithm.hpp"
#include "report/analysis/change.hpp"
#include "report/figures.hpp"
#include "report/plots/sweep_charts.hpp"

namespace convtune {
namespace {

constexpr double kMapRowHeight = 30;
constexpr double kMapMostHeight = 480;
constexpr double kMapTextHeight = 16;
constexpr std::size_t kMostLetteredColumns = 20;

/// Our own families are told apart, since on some GPUs they win nearly everywhere.
std::string contender_name(const Measurement& candidate) {
  const Algorithm algorithm = algorithm_of(candidate);
  return algorithm == Algorithm::ours ? "Ours: " + candidate.provider : std::string(title_of(algorithm));
}

/// A capital for an algorithm, and a small letter for a family of ours.
std::string contender_letter(const Measurement& candidate) {
  const Algorithm algorithm = algorithm_of(candidate);
  return algorithm == Algorithm::ours ? candidate.provider.substr(0, 1) : std::string(title_of(algorithm).substr(0, 1));
}

struct MapCell {
  double x = 0;  ///< of its middle, as is y
  double y = 0;
  double width = 100;
  double height = 0;
};

std::string draw_map_cell(const MapCell& cell, std::string_view css_class, std::string_view letter) {
  return fmt::format("<g class='cell {}'><rect x='{:.2f}%' y='{:.1f}' width='{:.2f}%' height='{:.1f}'/>{}</g>\n",
                     css_class, cell.x - cell.width / 2, cell.y - cell.height / 2, cell.width, cell.height,
                     letter.empty() ? "" : svg_text(cell.x, cell.y + 4, letter, "text-anchor='middle'"));
}

std::string draw_row_labels(const SweptAxis& axis, const std::vector<std::int64_t>& values, double row_height) {
  const auto stride = static_cast<std::size_t>(std::ceil(kMapTextHeight / row_height));
  std::string svg;
  for (std::size_t i = 0; i < values.size(); i += stride)
    svg += draw_y_label(row_height * (static_cast<double>(values.size() - i) - 0.5), axis.value_text(values[i]));
  return svg;
}

std::size_t step_of(const std::vector<std::int64_t>& values, std::int64_t value) {
  return static_cast<std::size_t>(std::ranges::lower_bound(values, value) - values.begin());
}

}  // namespace

Chart sweep_map_chart(const LayerRefs& layers, const SweepGrid& grid) {
  const std::vector<std::int64_t> columns = values_along(*grid.columns, layers, grid.layers);
  const std::vector<std::int64_t> rows = values_along(*grid.rows, layers, grid.layers);
  const double row_height = std::min(kMapRowHeight, kMapMostHeight / static_cast<double>(rows.size()));
  const double height = row_height * static_cast<double>(rows.size());
  const bool has_letters = row_height >= kMapTextHeight && columns.size() <= kMostLetteredColumns;
  Chart chart{.title = fmt::format("Winners by {} and {}", grid.rows->title, grid.columns->title),
              .caption = shared_fields_text(layers, grid.layers),
              .height = height,
              .body = draw_step_labels(*grid.columns, columns, height) + draw_row_labels(*grid.rows, rows, row_height) +
                      draw_axis_titles(grid.columns->label(), grid.rows->label(), height)};
  constexpr MapCell sample{50, 7, 100, 16};
  std::map<std::string, std::string> samples;
  bool has_ties = false;
  std::string cells;
  for (const std::size_t index : grid.layers) {
    const LayerResult& result = *layers[index];
    const Measurement& winner = *winner_of(result);
    const std::string name = contender_name(winner);
    const Measurement* rival = fastest_finalist(result.candidates, Role::winner, [&](const Measurement& m) {
      return is_timed_ok(m) && contender_name(m) != name;
    });
    const bool is_tie = rival != nullptr && !is_clearly_faster(*winner.timing, *rival->timing);
    has_ties = has_ties || is_tie;

    const std::int64_t column = grid.columns->value_in(result.layer.problem);
    const std::int64_t row = grid.rows->value_in(result.layer.problem);
    std::vector details{fmt::format("{} {}, {} {}", grid.rows->title, grid.rows->value_text(row), grid.columns->title,
                                    grid.columns->value_text(column)),
                        fmt::format("{} wins with {}", name, typeset_time(winner.time_us()))};
    if (rival)
      details.push_back(fmt::format("Next, {} with {}", contender_name(*rival), typeset_time(rival->time_us())));
    const MapCell cell{step_middle(step_of(columns, column), columns.size()),
                       height - row_height * (static_cast<double>(step_of(rows, row)) + 0.5),
                       100 / static_cast<double>(columns.size()), row_height};
    const std::string css_class(name_of(algorithm_of(winner)));
    const std::string letter = has_letters ? contender_letter(winner) : "";
    cells += draw_layer_group(index, details, draw_map_cell(cell, is_tie ? css_class + " tie" : css_class, letter));
    samples.try_emplace(has_letters ? name : std::string(title_of(algorithm_of(winner))),
                        draw_map_cell(sample, css_class, letter));
  }
  chart.body += has_letters ? cells : fmt::format("<g class='crowded'>\n{}</g>\n", cells);
  for (const auto& [name, svg] : samples) chart.legend.push_back({svg, name});
  if (has_ties) chart.legend.push_back({draw_map_cell(sample, "cudnn tie", ""), "Faint: too close to call"});
  return chart;
}

}  // namespace convtune
