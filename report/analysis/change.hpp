#pragma once

#include <array>

#include "core/measurement.hpp"

namespace convtune {

/// A difference of up to this share counts as none.
inline constexpr double kSameWithin = 0.02;

/// In the order in which a comparison counts them. `broken` and `fixed` have a valid time on one side only.
enum class Change { broken, slower, faster, same, unclear, fixed };
constexpr auto enum_names(Change /*tag*/) {
  return std::array{"broken", "slower", "faster", "same", "unclear", "fixed"};
}

/// Whether `a` is faster by more than `share` in the median, with intervals that do not touch.
bool is_clearly_faster(const Timing& a, const Timing& b, double share = kSameWithin);

/// `same` if the intervals allow no difference beyond kSameWithin, or the two are one measurement; `unclear` if they
/// allow one, but show none clearly.
Change judge_change(const Timing& before, const Timing& after);

/// Adds `count` calls to a total. Its interval is the sum of the intervals, which errs on the wide side.
void add_calls(Timing& total, const Timing& call, std::int64_t count);

}  // namespace convtune
