// Verifying and timing a cache's entries again.
#pragma once

#include <functional>
#include "bench/testbed.hpp"
#include "cache/entry.hpp"

namespace convtune {

/// From best to worst. `failed` could not run, or has nothing valid to run.
enum class CheckStatus { ok, stale, slower, failed, wrong };
constexpr auto enum_names(CheckStatus /*tag*/) { return std::array{"ok", "stale", "slower", "failed", "wrong"}; }

struct CheckOptions {
  double tolerance = 0.15;  ///< as a share of the stored time
  int tries = 6;            ///< at reaching the stored time
  double pause_s = 0.1;     ///< before the second try; it doubles, to outlast whatever disturbed the first
};

/// A core runs at half its speed for as long as another program keeps its twin thread busy.
inline constexpr double kCpuCheckTolerance = 1.5;

struct CheckedEntry {
  CheckStatus status = CheckStatus::ok;  ///< the worst that was found
  std::vector<std::string> findings;
  std::optional<double> stored_us;  ///< of the fresh choice
  std::optional<double> now_us;
};

/// Whether even the quickest sample lies beyond the stored interval and the tolerance. Noise only ever adds time.
bool is_slower_than(const Timing& stored, std::span<const double> samples_us, double tolerance);

/// Verifies every fresh candidate that a lookup could give, under any limits, and times the winner, if fresh, and
/// what a lookup with no limits gives. Throws as Testbed::load does.
CheckedEntry recheck(Testbed& testbed, const CacheEntry& entry, std::span<const ProviderInfo> installed,
                     const CheckOptions& options);

/// Rechecks each entry, after `on_start` with its index. One that cannot be loaded fails, and the others still run.
std::vector<CheckedEntry> recheck_all(Testbed& testbed, std::span<const CacheEntry> entries, CheckOptions options,
                                      const std::function<void(std::size_t)>& on_start);

}  // namespace convtune
