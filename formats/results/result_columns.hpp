#pragma once

#include <array>

namespace convtune {

/// Readers ignore columns that they do not know, so a row has the lowest format whose readers see its whole problem.
constexpr int kFirstResultsFormat = 1;
constexpr int kResultsFormat = 2;

// clang-format off
/// The results CSV's own columns, in order. The problem's closing columns stand before `prepared_bytes`.
enum class ResultColumn {
  provider, config, status, reason, time_us, time_low_us, time_high_us, samples, stage, l2, host_us,
  workspace_bytes, deterministic, error, verified, tflops, gbps, limit_us, roles,
  gpu, driver, cudnn, convtune, claimed_us, numerics, alignment_bytes, dependent_launch, notes,
  multiprocessors, peak_tflops, peak_gbps, launch_us, format, objective,
  prepared_bytes, any_size, second_size, sustained_us
};
constexpr auto enum_names(ResultColumn /*tag*/) {
  return std::array{
      "provider", "config", "status", "reason", "time_us", "time_low_us", "time_high_us", "samples", "stage", "l2",
      "host_us", "workspace_bytes", "deterministic", "error", "verified", "tflops", "gbps", "limit_us", "roles",
      "gpu", "driver", "cudnn", "convtune", "claimed_us", "numerics", "alignment_bytes", "dependent_launch", "notes",
      "multiprocessors", "peak_tflops", "peak_gbps", "launch_us", "format", "objective",
      "prepared_bytes", "any_size", "second_size", "sustained_us"};
}
// clang-format on

}  // namespace convtune
