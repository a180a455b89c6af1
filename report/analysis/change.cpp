#include "report/analysis/change.hpp"

#include <cmath>

namespace convtune {
namespace {

/// A results file has three decimals, and the cache of the same run more.
bool is_one_measurement(const Timing& a, const Timing& b) {
  const auto agree = [&](double Timing::* time) { return std::abs(a.*time - b.*time) < 0.001; };
  return a.samples == b.samples && agree(&Timing::time_us) && agree(&Timing::low_us) && agree(&Timing::high_us);
}

}  // namespace

bool is_clearly_faster(const Timing& a, const Timing& b, double share) {
  return a.high_us < b.low_us && b.time_us > a.time_us * (1 + share);
}

Change judge_change(const Timing& before, const Timing& after) {
  if (is_clearly_faster(before, after)) return Change::slower;
  if (is_clearly_faster(after, before)) return Change::faster;
  const auto is_near = [](const Timing& a, const Timing& b) {
    return a.high_us <= b.low_us * (1 + kSameWithin) && a.time_us <= b.time_us * (1 + kSameWithin);
  };
  return is_one_measurement(before, after) || (is_near(before, after) && is_near(after, before)) ? Change::same
                                                                                                 : Change::unclear;
}

void add_calls(Timing& total, const Timing& call, std::int64_t count) {
  for (const auto time : {&Timing::time_us, &Timing::low_us, &Timing::high_us}) {
    total.*time += static_cast<double>(count) * call.*time;
  }
}

}  // namespace convtune
