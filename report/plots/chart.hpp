// A plot with its words, which a page and an SVG file each frame in their own way.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/plots/svg.hpp"

namespace convtune {

struct LegendItem {
  std::string sample;  ///< SVG, in a box 20 wide and 14 high
  std::string text;
};

struct Chart {
  std::string title;
  std::string caption;
  double height = 0;  ///< of the plot. Its labels stand outside, in margins that the frame leaves
  std::string body;   ///< SVG
  std::vector<LegendItem> legend;
};

LegendItem legend_mark(std::string_view name, std::string text);
LegendItem legend_line(std::string_view css_class, std::string text);

/// The titles above the vertical axis and below the horizontal one.
std::string draw_axis_titles(std::string_view x_title, std::string_view y_title, double height);
std::string draw_x_label(double x, double height, std::string_view text);
std::string draw_y_label(double y, std::string_view text);

/// Grid lines and labels, which show the value times `unit`.
std::string draw_y_grid(const LogScale& scale, double unit = 1);
std::string draw_x_grid(const LogScale& scale, double height);

/// Marks that stand for one layer, with the lines shown on hover. On a page, a click on them opens the layer.
std::string draw_layer_group(std::size_t layer, const std::vector<std::string>& details, std::string_view marks);

/// Needs assets/marks.svg and assets/plot.css somewhere in the page.
std::string chart_html(const Chart& chart);

/// A whole file, with the charts one under another.
std::string charts_svg(std::span<const Chart> charts);

}  // namespace convtune
