#pragma once

#include <array>

namespace convtune {

/// Raised only when a column changes its meaning. Readers ignore columns that they do not know, so adding one is free.
constexpr int kResultsFormat = 1;

// clang-format off
/// The columns of the results CSV that follow the problem's, in order.
enum class ResultColumn {
  provider, config, status, reason, time_us, time_low_us, time_high_us, samples, stage, l2, host_us,
  workspace_bytes, deterministic, error, verified, tflops, gbps, limit_us, roles,
  gpu, driver, cudnn, convtune, claimed_us, numerics, alignment_bytes, dependent_launch, notes,
  multiprocessors, peak_tflops, peak_gbps, launch_us, format, objective
};
constexpr auto enum_names(ResultColumn /*tag*/) {
  return std::array{
      "provider", "config", "status", "reason", "time_us", "time_low_us", "time_high_us", "samples", "stage", "l2",
      "host_us", "workspace_bytes", "deterministic", "error", "verified", "tflops", "gbps", "limit_us", "roles",
      "gpu", "driver", "cudnn", "convtune", "claimed_us", "numerics", "alignment_bytes", "dependent_launch", "notes",
      "multiprocessors", "peak_tflops", "peak_gbps", "launch_us", "format", "objective"};
}
// clang-format on

}  // namespace convtune
