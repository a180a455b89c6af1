#include "report/plots/roofline.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/problem_text.hpp"
#include "report/analysis/algorithm.hpp"
#include "report/figures.hpp"
#include "report/plots/sweep_charts.hpp"

namespace convtune {
namespace {

constexpr double kRooflineHeight = 420;
constexpr std::size_t kCrowdedLayers = 300;

/// The highest ceilings that the layers were measured with. Rates are in TFLOP/s.
struct Roof {
  double gbps = 0;
  std::map<DataType, double> peaks;

  /// The intensity at which the memory ceiling reaches `tflops`.
  double ridge(double tflops) const { return tflops * 1e3 / gbps; }
};

/// In FLOP per byte and TFLOP/s.
struct RoofPoint {
  const Measurement* candidate = nullptr;
  double intensity = 0;
  double tflops = 0;
};

/// A point has no candidate if it is not drawn.
struct LayerPoints {
  RoofPoint winner;
  RoofPoint cudnn;
  RoofPoint im2col;
};

struct RoofPlot {
  LogScale x;
  LogScale y;
  RateUnit unit;
};

Roof roof_over(const LayerRefs& layers) {
  Roof roof;
  for (const LayerResult* result : layers) {
    if (!std::isnormal(result->ceilings.gbps) || !std::isnormal(result->ceilings.tflops)) continue;
    roof.gbps = std::max(roof.gbps, result->ceilings.gbps);
    double& peak = roof.peaks[result->layer.problem.dtype];
    peak = std::max(peak, result->ceilings.tflops);
  }
  return roof;
}

LayerPoints points_of(const LayerResult& result) {
  const Problem& problem = result.layer.problem;
  const auto point = [&](const Measurement* candidate, double bytes) {
    return candidate ? RoofPoint{candidate, problem.flops() / bytes, tflops_at(problem, candidate->time_us())}
                     : RoofPoint{};
  };
  const Measurement* winner = winner_of(result);
  if (winner == nullptr) return {};
  const Measurement* cudnn = timed_role(result, Role::cudnn_best);
  const Measurement* im2col = fastest_finalist(result.candidates, Role::winner,
                                               [](const Measurement& m) { return is_timed_ok(m) && is_im2col(m); });
  return {point(winner, problem.traffic_bytes()), point(cudnn == winner ? nullptr : cudnn, problem.traffic_bytes()),
          point(im2col, im2col_traffic_bytes(problem))};
}

RoofPlot fit_roofline(const Roof& roof, const std::vector<LayerPoints>& layers, RateUnit unit) {
  std::vector<double> intensities;
  std::vector<double> rates;
  for (const LayerPoints& layer : layers) {
    for (const RoofPoint& point : {layer.winner, layer.cudnn, layer.im2col}) {
      if (point.candidate == nullptr) continue;
      intensities.push_back(point.intensity);
      rates.push_back(point.tflops);
    }
  }
  for (const auto& [dtype, tflops] : roof.peaks) {
    // Some of the slope and some of the flat are in view, wherever the layers are.
    rates.insert(rates.end(), {tflops, tflops / 10});
    intensities.insert(intensities.end(), {roof.ridge(tflops / 10), roof.ridge(2 * tflops)});
  }
  return {scale_over(intensities, 0, 100), scale_over(rates, kRooflineHeight, 0), unit};
}

/// Labels are pushed down so that near-equal ceilings, such as fp16's and bf16's, stay legible.
std::string draw_roof(const Roof& roof, const RoofPlot& plot) {
  if (roof.peaks.empty()) return "";
  std::multimap<double, DataType, std::greater<>> by_rate;
  for (const auto& [dtype, tflops] : roof.peaks) by_rate.emplace(tflops, dtype);
  const double top = by_rate.begin()->first;
  const double start = std::max(plot.x.least(), roof.ridge(plot.y.least()));
  std::string svg = svg_line(plot.x.pixel(start), plot.y.pixel(start * roof.gbps / 1e3), plot.x.pixel(roof.ridge(top)),
                             plot.y.pixel(top), "class='roof'");
  double free_y = 0;
  for (const auto& [tflops, dtype] : by_rate) {
    const double y = plot.y.pixel(tflops);
    const double label_y = std::max(y, free_y);
    free_y = label_y + 16;
    svg += svg_line(plot.x.pixel(roof.ridge(tflops)), y, 100, y, "class='roof'");
    svg +=
        svg_text(100, label_y + 4, fmt::format("{} {}", name_of(dtype), format_figure(tflops * plot.unit.per_tflops)),
                 "dx='5' class='tick strong'");
  }
  return svg;
}

std::string draw_layer_points(std::size_t index, const Layer& layer, const LayerPoints& points, const RoofPlot& plot) {
  if (points.winner.candidate == nullptr) return "";
  std::vector details{label_of(layer)};
  if (is_named(layer)) details.push_back(to_text(layer.problem));
  std::string marks;
  const auto add = [&](const RoofPoint& point, std::string_view who, std::string_view mark, std::string_view link) {
    if (point.candidate == nullptr) return;
    details.push_back(fmt::format("{}: {}, {} {} at {} FLOP/B ({})", who, typeset_time(point.candidate->time_us()),
                                  format_figure(point.tflops * plot.unit.per_tflops), plot.unit.name,
                                  format_figure(point.intensity), point.candidate->provider));
    const double x = plot.x.pixel(point.intensity);
    const double y = plot.y.pixel(point.tflops);
    marks.insert(0, svg_mark(x, y, mark));
    if (link.empty()) return;
    marks.insert(0, svg_line(x, y, plot.x.pixel(points.winner.intensity), plot.y.pixel(points.winner.tflops), link));
  };
  add(points.winner, "Winner", name_of(algorithm_of(*points.winner.candidate)), "");
  add(points.cudnn, "cuDNN's best", "cudnn", "class='link'");
  add(points.im2col, "im2col", "im2col", "class='link on-hover'");
  return draw_layer_group(index, details, marks);
}

std::vector<LegendItem> roofline_legend(const Roof& roof, const std::vector<LayerPoints>& layers) {
  std::map<Algorithm, int> wins;
  for (const LayerPoints& layer : layers) {
    if (layer.winner.candidate) ++wins[algorithm_of(*layer.winner.candidate)];
  }
  std::vector<LegendItem> legend;
  for (const auto& [algorithm, count] : wins)
    legend.push_back(legend_mark(name_of(algorithm), fmt::format("Winner: {} ({})", title_of(algorithm), count)));
  if (std::ranges::any_of(layers, [](const LayerPoints& layer) { return layer.cudnn.candidate != nullptr; }))
    legend.push_back(legend_mark("cudnn", "cuDNN's best, where beaten"));
  if (std::ranges::any_of(layers, [](const LayerPoints& layer) { return layer.im2col.candidate != nullptr; }))
    legend.push_back(legend_mark("im2col", "im2col, with its unrolled traffic"));
  if (!roof.peaks.empty())
    legend.push_back(
        legend_line("roof", fmt::format("Ceilings: memory {} GB/s, then arithmetic", format_figure(roof.gbps))));
  return legend;
}

std::string roofline_caption(const Roof& roof, const LayerRefs& layers) {
  const auto solved = std::ranges::count_if(layers, [](const LayerResult* r) { return winner_of(*r) != nullptr; });
  std::string text = count_of(solved, "layer");
  text += roof.peaks.empty() ? "; the results hold no ceilings" : ", with the ceilings measured on this device";
  if (solved < std::ssize(layers)) text += fmt::format("; {} more with no winner", std::ssize(layers) - solved);
  return text + ". Higher is faster.";
}

}  // namespace

Chart roofline_chart(const LayerRefs& layers) {
  const Roof roof = roof_over(layers);
  std::vector<LayerPoints> points;
  for (const LayerResult* result : layers) points.push_back(points_of(*result));
  const RoofPlot plot = fit_roofline(roof, points, rate_unit(layers.front()->environment));
  std::string marks;
  for (std::size_t i = 0; i < layers.size(); ++i) marks += draw_layer_points(i, layers[i]->layer, points[i], plot);
  return {.caption = roofline_caption(roof, layers),
          .height = kRooflineHeight,
          .body = draw_x_grid(plot.x, kRooflineHeight) + draw_y_grid(plot.y, plot.unit.per_tflops) +
                  draw_axis_titles("arithmetic intensity (FLOP per byte)", plot.unit.name, kRooflineHeight) +
                  fmt::format("<g{}>\n{}</g>\n", layers.size() > kCrowdedLayers ? " class='crowded'" : "", marks) +
                  draw_roof(roof, plot),
          .legend = roofline_legend(roof, points)};
}

std::string roofline_svg(std::span<const LayerResult> results) {
  std::vector<Chart> charts;
  for (const DeviceResults& device : split_by_device(results)) {
    charts.emplace_back(roofline_chart(device.layers)).title = device.title;
    std::ranges::move(sweep_charts(device.layers).charts, std::back_inserter(charts));
  }
  return charts_svg(charts);
}

}  // namespace convtune
