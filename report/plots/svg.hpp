// The pieces that plots are drawn with. An x is a percentage of the plot's width and a y is in pixels, so a plot fits
// any screen while its text keeps its size. `attributes` are never a user's text.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

/// A logarithmic axis. Its ends are powers of ten, not always whole.
struct LogScale {
  double first_decade = 0;
  double last_decade = 1;
  double first_pixel = 0;
  double last_pixel = 0;

  double least() const { return std::pow(10, first_decade); }
  double pixel(double value) const {
    const double share = (std::log10(value) - first_decade) / (last_decade - first_decade);
    return std::lerp(first_pixel, last_pixel, std::clamp(share, 0.0, 1.0));
  }
};

/// Holds `values`, which are positive, with a margin, and is long enough for two ticks.
LogScale scale_over(const std::vector<double>& values, double first_pixel, double last_pixel);

/// Round values on the scale, at least `gap` apart.
std::vector<double> ticks_of(const LogScale& scale, double gap);

/// Printable, and escaped to stand between tags.
std::string xml_text(std::string_view text);

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes = "");
std::string svg_line(double x1, double y1, double x2, double y2, std::string_view attributes);

/// One of the shapes of assets/marks.svg, in the colour that assets/plot.css gives its name.
std::string svg_mark(double x, double y, std::string_view name);

}  // namespace convtune
