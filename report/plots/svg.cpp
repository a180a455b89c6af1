#include "report/plots/svg.hpp"

#include <fmt/format.h>

#include <algorithm>
#include "core/text.hpp"

namespace convtune {

LogScale scale_over(const std::vector<double>& values, double first_pixel, double last_pixel) {
  constexpr double least_decades = 0.8;
  constexpr double most_decade = 30;
  if (values.empty()) return {0, 1, first_pixel, last_pixel};
  const auto decade_of = [&](double value) { return std::clamp(std::log10(value), -most_decade, most_decade); };
  const double first = decade_of(std::ranges::min(values));
  const double last = decade_of(std::ranges::max(values));
  const double margin = std::max(0.05 * (last - first), (least_decades - (last - first)) / 2);
  return {first - margin, last + margin, first_pixel, last_pixel};
}

std::vector<double> ticks_of(const LogScale& scale, double gap) {
  const double decade_length =
      std::abs(scale.last_pixel - scale.first_pixel) / (scale.last_decade - scale.first_decade);
  const std::vector<double> digits = decade_length * std::log10(2) >= gap   ? std::vector<double>{1, 2, 5}
                                     : decade_length * std::log10(3) >= gap ? std::vector<double>{1, 3}
                                                                            : std::vector<double>{1};
  const int step = static_cast<int>(std::ceil(gap / decade_length));
  std::vector<double> ticks;
  for (auto decade = static_cast<int>(std::floor(scale.first_decade)); decade <= scale.last_decade; ++decade) {
    for (const double digit : digits) {
      const double place = decade + std::log10(digit);
      if (decade % step == 0 && place >= scale.first_decade && place <= scale.last_decade)
        ticks.push_back(digit * std::pow(10, decade));
    }
  }
  return ticks;
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    escaped += letter == '&' ? "&amp;" : letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : std::string(1, letter);
  }
  return escaped;
}

std::string svg_text(double x, double y, std::string_view text, std::string_view attributes) {
  return fmt::format("<text x='{:.2f}%' y='{:.1f}' {}>{}</text>\n", x, y, attributes, xml_text(text));
}

std::string svg_line(double x1, double y1, double x2, double y2, std::string_view attributes) {
  return fmt::format("<line x1='{:.2f}%' y1='{:.1f}' x2='{:.2f}%' y2='{:.1f}' {}/>\n", x1, y1, x2, y2, attributes);
}

std::string svg_mark(double x, double y, std::string_view name) {
  return fmt::format("<use href='#mark-{0}' class='mark {0}' x='{1:.2f}%' y='{2:.1f}'/>\n", name, x, y);
}

}  // namespace convtune
