#include "runtime/record.hpp"

namespace convtune {
namespace {

AnswerStatus status_at(const LayerEntries& entries, const Problem& problem, std::span<const ProviderInfo> installed,
                       const PlanRequest& request) {
  const auto own = entries_at(entries, problem, request.l2);
  if (own.empty()) return AnswerStatus::missing;
  const auto choices = tuned_choices(entries, problem, installed, request);
  const Answer answer =
      answer_from(choices.empty() ? own.front() : choices.front().entry, installed, request.limits, request.objective);
  return answer.choice && choices.empty() ? AnswerStatus::none_valid : answer.status;
}

}  // namespace

Record make_record(const LayerEntries& entries, const Problem& problem, std::span<const ProviderInfo> installed,
                   const PlanRequest& request, std::optional<RecordedChoice> choice) {
  Record record{.entry = status_at(entries, problem, installed, request)};
  if (!choice) return record;
  const CacheEntry& entry = *choice->entry;
  record.batch = entry.problem.n;
  record.size = {entry.problem.d.size, entry.problem.h.size, entry.problem.w.size};
  record.is_vendor = provider_of(entry, *choice->candidate)->vendor;
  record.choice = *choice->candidate;
  std::vector<ProviderInfo> vendors(installed.begin(), installed.end());
  std::erase_if(vendors, [](const ProviderInfo& provider) { return !is_yardstick(provider); });
  const auto is_rival = [&](const Measurement& candidate) {
    return is_fresh(entry, candidate, vendors) && allows(request.limits, candidate);
  };
  if (const auto* best = fastest_finalist(entry.candidates, Role::cudnn_best, is_rival, request.objective))
    record.cudnn_best = *best;
  const Measurement* heuristic = find_role(entry.candidates, Role::heuristic);
  if (heuristic != nullptr && heuristic->status == Status::ok && heuristic->timing &&
      is_fresh(entry, *heuristic, vendors))
    record.heuristic = *heuristic;
  return record;
}

}  // namespace convtune
