#pragma once

#include "cache/freshness.hpp"
#include "runtime/choice.hpp"

namespace convtune {

/// What was measured of a choice and of its rivals. Each is fresh and verified.
struct Record {
  AnswerStatus entry = AnswerStatus::missing;  ///< of the very problem, even if the times are another batch's or size's
  std::int64_t batch = 0;
  std::array<std::int64_t, 3> size{};  ///< the d, h and w that the times were taken at
  bool is_vendor = false;
  std::optional<Measurement> choice;
  std::optional<Measurement> cudnn_best;
  std::optional<Measurement> heuristic;
};

/// With no choice, it says only what the cache holds for the problem.
Record make_record(const LayerEntries& entries, const Problem& problem, std::span<const ProviderInfo> installed,
                   const PlanRequest& request, std::optional<RecordedChoice> choice);

}  // namespace convtune
