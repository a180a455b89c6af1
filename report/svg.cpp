#include "report/svg.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/table.hpp"

namespace convtune {

LogScale scale_over(const std::vector<double>& values, double first_pixel, double last_pixel) {
  constexpr double margin = 1.1;  // keeps marks off the frame
  constexpr double most_decades = 30;
  if (values.empty()) return {0, 1, first_pixel, last_pixel};
  const auto [least, most] = std::ranges::minmax(values);
  return {static_cast<int>(std::clamp(std::floor(std::log10(least / margin)), -most_decades, most_decades - 1)),
          static_cast<int>(std::clamp(std::ceil(std::log10(most * margin)), 1 - most_decades, most_decades)),
          first_pixel, last_pixel};
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    escaped += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : std::string(1, letter);
  }
  return escaped;
}

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, xml_text(text));
}

std::string svg_line(double x1, double y1, double x2, double y2, std::string_view attributes) {
  return fmt::format("<line x1='{:.1f}' y1='{:.1f}' x2='{:.1f}' y2='{:.1f}' {}/>\n", x1, y1, x2, y2, attributes);
}

}  // namespace convtune
