#include "report/terminal/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include "core/text.hpp"

namespace convtune {

std::optional<double> Progress::left_s() const {
  if (done >= total) return 0;
  if (done == 0) return std::nullopt;
  const double at_pace_s = elapsed_s / static_cast<double>(done) * static_cast<double>(total - done);
  return budget_s ? std::min(at_pace_s, std::max(*budget_s - elapsed_s, 0.0)) : at_pace_s;
}

std::string Progress::line(std::string_view layer_name) const {
  // A line that wraps cannot be overwritten with a carriage return, so it keeps near 80 columns.
  constexpr std::size_t name_width = 36;
  std::string text =
      fmt::format("[{}/{}] {}  {} elapsed", done, total, shorten(layer_name, name_width), format_duration(elapsed_s));
  if (const auto left = left_s(); left && done < total) text += fmt::format(", about {} left", format_duration(*left));
  return text;
}

std::string format_duration(double seconds) {
  const auto whole = std::llround(std::max(seconds, 0.0));
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace convtune
