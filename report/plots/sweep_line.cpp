#include <fmt/format.h>

#include <algorithm>

#include "report/analysis/algorithm.hpp"
#include "report/figures.hpp"
#include "report/plots/sweep_charts.hpp"

namespace convtune {
namespace {

constexpr double kSweepLineHeight = 240;
constexpr std::size_t kMostMarkedSteps = 40;

/// A time for each step of the sweep, or none.
using StepTimes = std::vector<std::optional<double>>;

struct SweepTimes {
  std::map<Algorithm, StepTimes> by_algorithm;
  StepTimes limits;
  std::vector<double> all;
};

SweepTimes times_along(const LayerRefs& layers, const SweepLine& line) {
  SweepTimes times;
  for (const std::size_t index : line.layers) {
    const LayerResult& result = *layers[index];
    for (const Measurement& candidate : result.candidates) {
      if (!is_timed_ok(candidate) || (!candidate.is_ok_finalist() && &candidate != winner_of(result))) continue;
      StepTimes& own = times.by_algorithm.try_emplace(algorithm_of(candidate), line.layers.size()).first->second;
      std::optional<double>& best = own[times.limits.size()];
      best = std::min(best.value_or(candidate.time_us()), candidate.time_us());
    }
    times.limits.push_back(limit_us(result.layer.problem, result.ceilings));
  }
  const auto include = [&](const StepTimes& steps) {
    for (const auto& time_us : steps) {
      if (time_us) times.all.push_back(*time_us);
    }
  };
  include(times.limits);
  for (const auto& [algorithm, steps] : times.by_algorithm) include(steps);
  return times;
}

/// Breaks off where a step has no time.
std::string draw_step_line(const StepTimes& times, const LogScale& y, std::string_view css_class) {
  std::string svg;
  for (std::size_t i = 1; i < times.size(); ++i) {
    if (!times[i - 1] || !times[i]) continue;
    svg += svg_line(step_middle(i - 1, times.size()), y.pixel(*times[i - 1]), step_middle(i, times.size()),
                    y.pixel(*times[i]), "");
  }
  return fmt::format("<g class='{}'>\n{}</g>\n", css_class, svg);
}

/// The marks of one step, over a strip that takes the pointer.
std::string draw_step(const SweepTimes& times, std::size_t step, std::size_t layer, std::string heading,
                      const LogScale& y) {
  const std::size_t steps = times.limits.size();
  const double width = 100 / static_cast<double>(steps);
  std::vector details{std::move(heading)};
  std::string marks = fmt::format("<rect class='strip' x='{:.2f}%' width='{:.2f}%' height='{}'/>\n",
                                  step_middle(step, steps) - width / 2, width, kSweepLineHeight);
  const std::size_t mark_every = 1 + (steps - 1) / kMostMarkedSteps;
  for (const auto& [algorithm, own] : times.by_algorithm) {
    if (!own[step]) continue;
    details.push_back(fmt::format("{}: {}", title_of(algorithm), typeset_time(*own[step])));
    const bool is_on_a_line = step > 0 && own[step - 1];
    if (step % mark_every == 0 || !is_on_a_line)
      marks += svg_mark(step_middle(step, steps), y.pixel(*own[step]), name_of(algorithm));
  }
  if (times.limits[step]) details.push_back("Measured ceilings: " + typeset_time(*times.limits[step]));
  return draw_layer_group(layer, details, marks);
}

}  // namespace

Chart sweep_line_chart(const LayerRefs& layers, const SweepLine& line) {
  const SweptAxis& axis = *line.axis;
  const SweepTimes times = times_along(layers, line);
  const std::vector<std::int64_t> values = values_along(axis, layers, line.layers);
  const LogScale y = scale_over(times.all, kSweepLineHeight, 0);
  Chart chart{.title = fmt::format("Time along {}", axis.title),
              .caption = shared_fields_text(layers, line.layers),
              .height = kSweepLineHeight,
              .body = draw_y_grid(y) + draw_step_labels(axis, values, kSweepLineHeight) +
                      draw_axis_titles(axis.label(), "µs a call", kSweepLineHeight) +
                      draw_step_line(times.limits, y, "limit")};
  for (const auto& [algorithm, own] : times.by_algorithm) {
    chart.body += draw_step_line(own, y, fmt::format("series {}", name_of(algorithm)));
    chart.legend.push_back(legend_mark(name_of(algorithm), std::string(title_of(algorithm))));
  }
  if (times.limits.front()) chart.legend.push_back(legend_line("limit", "Measured ceilings"));
  for (std::size_t step = 0; step < values.size(); ++step) {
    chart.body +=
        draw_step(times, step, line.layers[step], fmt::format("{} {}", axis.title, axis.value_text(values[step])), y);
  }
  return chart;
}

}  // namespace convtune
