#pragma once

#include <string>

#include "core/measurement.hpp"

namespace convtune {

/// `finalists` counts the other candidates by status; `all` lists them, with whole configs and reasons.
enum class RankingDetail { finalists, all };

/// One layer's winner and then its rivals by time, for a terminal of 120 columns. Failures are always listed, with
/// their reasons. The text ends in a newline.
std::string format_ranking(const LayerResult& result, RankingDetail detail = RankingDetail::finalists);

}  // namespace convtune
