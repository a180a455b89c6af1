// The pieces that plots are drawn with. Coordinates are pixels, and `attributes` are never a user's text.
#pragma once

#include <cmath>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

/// A logarithmic axis of whole decades.
struct LogScale {
  int first_decade = 0;
  int last_decade = 1;
  double first_pixel = 0;
  double last_pixel = 0;

  double least() const { return std::pow(10, first_decade); }
  double pixel(double value) const {
    return std::lerp(first_pixel, last_pixel, (std::log10(value) - first_decade) / (last_decade - first_decade));
  }
};

/// The fewest decades that hold `values`, which are positive.
LogScale scale_over(const std::vector<double>& values, double first_pixel, double last_pixel);

/// Printable, and escaped to stand between tags.
std::string xml_text(std::string_view text);

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes = "");
std::string svg_line(double x1, double y1, double x2, double y2, std::string_view attributes);

}  // namespace convtune
