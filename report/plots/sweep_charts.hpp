#pragma once

#include <vector>

#include "report/analysis/sweeps.hpp"
#include "report/plots/chart.hpp"

namespace convtune {

/// The time of each algorithm's fastest finalist along the axis.
Chart sweep_line_chart(const LayerRefs& layers, const SweepLine& line);

/// Which algorithm wins where.
Chart sweep_map_chart(const LayerRefs& layers, const SweepGrid& grid);

struct SweepCharts {
  std::vector<Chart> charts;
  std::size_t left_out = 0;
};

/// A sweep of many axes has hundreds of slices, so this draws a few of each kind, lines and maps in turn.
SweepCharts sweep_charts(const LayerRefs& layers);

/// Labels for `values`, which stand at equal steps across the plot: as many as fit a phone's screen.
std::string draw_step_labels(const SweptAxis& axis, const std::vector<std::int64_t>& values, double height);

/// The middle of step `index` of `steps`, as an x.
inline double step_middle(std::size_t index, std::size_t steps) {
  return 100 * (static_cast<double>(index) + 0.5) / static_cast<double>(steps);
}

}  // namespace convtune
