#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace convtune {

struct Progress {
  std::size_t done = 0;
  std::size_t total = 0;
  double elapsed_s = 0;
  std::optional<double> budget_s;

  /// At the pace so far, and within the budget; nothing until a layer has been measured.
  std::optional<double> left_s() const;

  /// `[12/112] resnet50_n1.11  0:24 elapsed, about 3:20 left`, where 12 is `done`. No newline.
  std::string line(std::string_view layer_name) const;
};

/// `0:24`, `12:05`, `1:02:03`.
std::string format_duration(double seconds);

}  // namespace convtune
