#include "report/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/problem_text.hpp"

namespace convtune {

bool is_timed_ok(const Measurement& candidate) {
  return candidate.status == Status::ok && std::isnormal(candidate.time_us()) && candidate.time_us() > 0;
}

const Measurement* timed_role(const LayerResult& result, Role role) {
  const Measurement* holder = find_role(result.candidates, role);
  return holder && is_timed_ok(*holder) ? holder : nullptr;
}

const Measurement* winner_of(const LayerResult& result) {
  if (const Measurement* winner = timed_role(result, Role::winner)) return winner;
  return fastest_finalist(result.candidates, Role::winner, is_timed_ok);
}

std::string label_of(const Layer& layer) { return layer.name.empty() ? to_text(layer.problem) : layer.name; }

RateUnit rate_unit(const Environment& environment) {
  return environment.gpu.starts_with("cpu") ? RateUnit{"GFLOP/s", 1e3} : RateUnit{"TFLOP/s", 1};
}

std::string format_figure(double value) {
  if (!std::isnormal(value) || value < 0) return fmt::format("{}", value);
  // The factor stands for rounding, which turns 9.996 into 10.0.
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(value * 1.0005))), 0, 6);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_time(double time_us) {
  if (time_us >= 999.5e3) return format_figure(time_us / 1e6) + " s";
  if (time_us >= 999.5) return format_figure(time_us / 1e3) + " ms";
  return format_figure(time_us) + " us";
}

std::string format_ratio(double ratio) {
  return ratio < 1 ? fmt::format("{:.2f}x", ratio) : format_figure(ratio) + 'x';
}

std::string count_of(double count, std::string_view noun) {
  return fmt::format("{:.0f} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace convtune
