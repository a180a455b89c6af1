#include "report/roofline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <vector>

#include "core/problem_text.hpp"
#include "report/figures.hpp"
#include "report/svg.hpp"
#include "report/table.hpp"

namespace convtune {
namespace {

// One panel, in pixels. The ceilings' labels and the legend stand to the right of the plot.
constexpr double kPanelWidth = 980;
constexpr double kPanelHeight = 560;
constexpr double kPlotLeft = 76;
constexpr double kPlotRight = 770;
constexpr double kPlotTop = 62;
constexpr double kPlotBottom = 502;
constexpr double kLineHeight = 18;

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
constexpr std::array kPalette{"#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"};

using Colours = std::map<std::string, const char*>;

/// One device's results. Rates are in TFLOP/s.
struct Panel {
  Environment environment;
  std::vector<const LayerResult*> solved;
  std::size_t unsolved = 0;
  std::size_t warm = 0;
  double gbps = 0;
  std::map<DataType, double> peaks;

  /// The intensity at which the memory ceiling reaches `tflops`.
  double ridge(double tflops) const { return tflops * 1e3 / gbps; }
};

struct Plot {
  LogScale x;  ///< FLOP per byte
  LogScale y;  ///< TFLOP/s
  RateUnit unit;

  std::string rate_text(double tflops) const {
    return fmt::format("{} {}", format_figure(tflops * unit.per_tflops), unit.name);
  }
};

double intensity_of(const Problem& problem) { return problem.flops() / problem.traffic_bytes(); }

std::string winner_mark(double x, double y, const char* colour) {
  return fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='4' fill='{}' stroke='#fff' stroke-width='0.7'/>\n", x, y,
                     colour);
}

std::string cudnn_mark(double x, double y) {
  return fmt::format(
      "<rect x='{:.1f}' y='{:.1f}' width='6' height='6' fill='#fff' fill-opacity='0.6' stroke='#666'/>\n", x - 3,
      y - 3);
}

void add_to_panel(Panel& panel, const LayerResult& result) {
  panel.environment = result.environment;
  if (std::isnormal(result.ceilings.gbps)) panel.gbps = std::max(panel.gbps, result.ceilings.gbps);
  if (std::isnormal(result.ceilings.tflops) && result.ceilings.tflops > 0) {
    double& peak = panel.peaks[result.layer.problem.dtype];
    peak = std::max(peak, result.ceilings.tflops);
  }
  if (winner_of(result) == nullptr) {
    ++panel.unsolved;
    return;
  }
  panel.solved.push_back(&result);
  if (result.l2 == L2Mode::warm) ++panel.warm;
}

Plot fit_plot(const Panel& panel) {
  std::vector<double> intensities;
  std::vector<double> rates;
  for (const LayerResult* result : panel.solved) {
    intensities.push_back(intensity_of(result->layer.problem));
    for (const Measurement* candidate : {winner_of(*result), timed_role(*result, Role::cudnn_best)}) {
      if (candidate) rates.push_back(tflops_at(result->layer.problem, candidate->time_us()));
    }
  }
  for (const auto& [dtype, tflops] : panel.peaks) {
    // A tenth of the peak is in view too, so that the memory ceiling's slope is long enough for its label.
    for (const double rate : {tflops, tflops / 10}) {
      rates.push_back(rate);
      if (panel.gbps > 0) intensities.push_back(panel.ridge(rate));
    }
  }
  return {scale_over(intensities, kPlotLeft, kPlotRight), scale_over(rates, kPlotBottom, kPlotTop),
          rate_unit(panel.environment)};
}

std::string draw_axes(const Plot& plot) {
  const auto stroke = [](int step) { return step == 1 ? "stroke='#d5d5d5'" : "stroke='#f1f1f1'"; };
  std::string svg;
  for (int decade = plot.x.first_decade; decade <= plot.x.last_decade; ++decade) {
    const double value = std::pow(10, decade);
    svg += svg_text(plot.x.pixel(value), kPlotBottom + 18, fmt::format("{:g}", value), "text-anchor='middle'");
    for (int step = 1; step < 10 && decade < plot.x.last_decade; ++step) {
      svg += svg_line(plot.x.pixel(step * value), kPlotTop, plot.x.pixel(step * value), kPlotBottom, stroke(step));
    }
  }
  for (int decade = plot.y.first_decade; decade <= plot.y.last_decade; ++decade) {
    const double value = std::pow(10, decade);
    svg += svg_text(kPlotLeft - 8, plot.y.pixel(value) + 4, fmt::format("{:g}", value * plot.unit.per_tflops),
                    "text-anchor='end'");
    for (int step = 1; step < 10 && decade < plot.y.last_decade; ++step) {
      svg += svg_line(kPlotLeft, plot.y.pixel(step * value), kPlotRight, plot.y.pixel(step * value), stroke(step));
    }
  }
  svg += fmt::format("<rect x='{}' y='{}' width='{}' height='{}' fill='none' stroke='#888'/>\n", kPlotLeft, kPlotTop,
                     kPlotRight - kPlotLeft, kPlotBottom - kPlotTop);
  svg += svg_text((kPlotLeft + kPlotRight) / 2, kPlotBottom + 42, "Arithmetic intensity (FLOP per byte)",
                  "text-anchor='middle'");
  return svg + svg_text(-(kPlotTop + kPlotBottom) / 2, 22, fmt::format("Rate ({})", plot.unit.name),
                        "text-anchor='middle' transform='rotate(-90)'");
}

constexpr std::string_view kRoofStroke = "stroke='#222' stroke-width='1.6' stroke-linecap='round'";

/// From where it enters the plot up to the highest arithmetic ceiling.
std::string draw_memory_ceiling(const Panel& panel, const Plot& plot) {
  if (panel.gbps <= 0 || panel.peaks.empty()) return "";
  const double top = std::ranges::max_element(panel.peaks, {}, [](const auto& peak) { return peak.second; })->second;
  const double start = std::max(plot.x.least(), panel.ridge(plot.y.least()));
  const double x1 = plot.x.pixel(start);
  const double y1 = plot.y.pixel(start * panel.gbps / 1e3);
  const double x2 = plot.x.pixel(panel.ridge(top));
  const double y2 = plot.y.pixel(top);
  const std::string placement =
      fmt::format("text-anchor='middle' transform='translate({:.1f} {:.1f}) rotate({:.1f})'", (x1 + x2) / 2,
                  (y1 + y2) / 2, std::atan2(y2 - y1, x2 - x1) * 180 / std::numbers::pi);
  return svg_line(x1, y1, x2, y2, kRoofStroke) +
         svg_text(0, -8, fmt::format("memory {} GB/s", format_figure(panel.gbps)), placement);
}

/// Labels are pushed down so that near-equal ceilings, such as fp16's and bf16's, stay legible. `next_y` is left at
/// the first free line of the margin.
std::string draw_arithmetic_ceilings(const Panel& panel, const Plot& plot, double& next_y) {
  std::multimap<double, DataType, std::greater<>> by_rate;
  for (const auto& [dtype, tflops] : panel.peaks) by_rate.emplace(tflops, dtype);
  std::string svg;
  for (const auto& [tflops, dtype] : by_rate) {
    const double y = plot.y.pixel(tflops);
    const double label_y = std::max(y, next_y);
    next_y = label_y + kLineHeight;
    svg += svg_line(panel.gbps > 0 ? plot.x.pixel(panel.ridge(tflops)) : kPlotLeft, y, kPlotRight, y, kRoofStroke);
    svg += svg_line(kPlotRight, y, kPlotRight + 10, label_y, "stroke='#888'");
    svg += svg_text(kPlotRight + 14, label_y + 4, fmt::format("{} {}", name_of(dtype), plot.rate_text(tflops)));
  }
  return svg;
}

std::string tooltip_line(std::string_view role, const Measurement& candidate, const Problem& problem,
                         const Plot& plot) {
  return '\n' + xml_text(fmt::format("{}: {}, {}, {} {}", role, format_time(candidate.time_us()),
                                     plot.rate_text(tflops_at(problem, candidate.time_us())), candidate.provider,
                                     candidate.config));
}

std::string draw_layer(const LayerResult& result, const Plot& plot, const Colours& colours) {
  const Problem& problem = result.layer.problem;
  const Measurement& winner = *winner_of(result);
  const double x = plot.x.pixel(intensity_of(problem));
  const double y = plot.y.pixel(tflops_at(problem, winner.time_us()));
  std::string tooltip = xml_text(result.layer.name) + (result.layer.name.empty() ? "" : "\n") + to_text(problem) +
                        tooltip_line("winner", winner, problem, plot);
  std::string marks;
  if (const Measurement* cudnn = timed_role(result, Role::cudnn_best); cudnn && cudnn != &winner) {
    const double cudnn_y = plot.y.pixel(tflops_at(problem, cudnn->time_us()));
    marks = svg_line(x, cudnn_y, x, y, "stroke='#666'") + cudnn_mark(x, cudnn_y);
    tooltip += tooltip_line("cuDNN's best", *cudnn, problem, plot);
  }
  return fmt::format("<g><title>{}</title>\n{}{}</g>\n", tooltip, marks,
                     winner_mark(x, y, colours.at(winner.provider)));
}

std::string draw_legend(const Panel& panel, const Colours& colours, double first_free_y) {
  std::map<std::string, int> wins;
  bool has_cudnn_marks = false;
  for (const LayerResult* result : panel.solved) {
    const Measurement* cudnn = timed_role(*result, Role::cudnn_best);
    has_cudnn_marks = has_cudnn_marks || (cudnn != nullptr && cudnn != winner_of(*result));
    ++wins[winner_of(*result)->provider];
  }
  if (wins.empty()) return "";
  const double x = kPlotRight + 14;
  const double lines = static_cast<double>(wins.size()) + (has_cudnn_marks ? 1.5 : 0);
  double y = std::max(first_free_y + kLineHeight, kPlotBottom - lines * kLineHeight);
  std::string svg = svg_text(x, y, "Winner (layers)", "font-weight='bold'");
  for (const auto& [provider, count] : wins) {
    y += kLineHeight;
    svg += winner_mark(x + 4, y - 4, colours.at(provider));
    svg += svg_text(x + 16, y, fmt::format("{} ({})", shorten(provider, 16), count));
  }
  y += 1.5 * kLineHeight;
  return has_cudnn_marks ? svg + cudnn_mark(x + 4, y - 4) + svg_text(x + 16, y, "cuDNN's best, if beaten") : svg;
}

std::string panel_caption(const Panel& panel) {
  std::string text = count_of(static_cast<double>(panel.solved.size()), "layer");
  if (panel.warm > 0) text += fmt::format(", {} with a warm L2", panel.warm);
  text += panel.peaks.empty() ? "; the results hold no ceilings" : " under the ceilings measured on this device";
  if (panel.unsolved > 0) text += fmt::format("; {} more with no valid candidate", panel.unsolved);
  return text;
}

std::string draw_panel(const Panel& panel, const Colours& colours) {
  const Plot plot = fit_plot(panel);
  double margin_y = kPlotTop;
  std::string svg = svg_text(kPlotLeft, 28, shorten(panel.environment.gpu, 80), "font-size='17' font-weight='bold'");
  svg += svg_text(kPlotLeft, 48, panel_caption(panel), "fill='#555'");
  svg += draw_axes(plot) + draw_memory_ceiling(panel, plot) + draw_arithmetic_ceilings(panel, plot, margin_y);
  for (const LayerResult* result : panel.solved) svg += draw_layer(*result, plot, colours);
  return svg + draw_legend(panel, colours, margin_y);
}

/// A provider keeps its colour from panel to panel, and the most frequent winners get the strongest.
Colours choose_colours(std::span<const LayerResult> results) {
  std::map<std::string, int> wins;
  for (const LayerResult& result : results) {
    if (const Measurement* winner = winner_of(result)) ++wins[winner->provider];
  }
  std::multimap<int, std::string, std::greater<>> by_wins;
  for (const auto& [provider, count] : wins) by_wins.emplace(count, provider);
  Colours colours;
  for (const auto& [count, provider] : by_wins)
    colours.emplace(provider, kPalette.at(colours.size() % kPalette.size()));
  return colours;
}

}  // namespace

std::string roofline_svg(std::span<const LayerResult> results) {
  std::map<std::string, Panel> panels;
  for (const LayerResult& result : results) add_to_panel(panels[result.environment.gpu], result);
  const Colours colours = choose_colours(results);
  std::string body = panels.empty() ? svg_text(kPlotLeft, 28, "No results") : "";
  double top = 0;
  for (const auto& [gpu, panel] : panels) {
    body += fmt::format("<g transform='translate(0 {})'>\n{}</g>\n", top, draw_panel(panel, colours));
    top += kPanelHeight;
  }
  return fmt::format(
      "<?xml version='1.0' encoding='UTF-8'?>\n"
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' role='img' "
      "aria-label='Roofline of convolutions' font-family='Helvetica, Arial, sans-serif' font-size='13' fill='#222'>\n"
      "<rect width='100%' height='100%' fill='#fff'/>\n{2}</svg>\n",
      kPanelWidth, std::max(top, kPanelHeight), body);
}

}  // namespace convtune
