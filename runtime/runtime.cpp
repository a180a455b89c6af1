#include "runtime/runtime.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/problem_text.hpp"

namespace convtune {

Runtime::Runtime(Tuning tuning, Device device, const std::filesystem::path& kernel_folder, ProviderList list)
    : device_(std::move(device)),
      tuning_(std::move(tuning)),
      compiling_(device_, list, kernel_folder, tuning_.cubins, true),
      precompiled_(device_, list, kernel_folder, tuning_.cubins, false) {
  for (CacheKey& key : tuning_.contents.keys()) {
    if (key.gpu == device_.name && key.multiprocessors == device_.multiprocessors) {
      keys_by_layer_[layer_key(key.problem)].push_back(std::move(key));
    } else {
      ++other_models_entries_;
    }
  }
}

LayerEntries Runtime::entries_of(const Problem& problem) {
  const auto keys = keys_by_layer_.find(layer_key(problem));
  if (keys == keys_by_layer_.end()) return {};
  LayerEntries entries;
  const std::scoped_lock lock(contents_mutex_);
  for (const CacheKey& key : keys->second) {
    if (const CacheEntry* entry = tuning_.contents.find(key)) entries.push_back(*entry);
  }
  return entries;
}

CacheNotes Runtime::notes_on(const Problem& problem) {
  CacheNotes notes{.if_missing = "the cache has no entry for this problem on " + device_.name};
  if (keys_by_layer_.empty() && other_models_entries_ > 0)
    notes.warnings.emplace_back("all of the cache's entries are for other devices");
  const std::scoped_lock lock(contents_mutex_);
  const auto& damaged = tuning_.contents.damaged();
  if (damaged.empty()) return notes;
  const std::string quoted = '"' + to_text(problem) + '"';
  const auto own = std::ranges::find_if(
      damaged, [&](const DamagedLine& line) { return line.text.find(quoted) != std::string::npos; });
  if (own != damaged.end()) notes.if_missing = "this problem's entry cannot be read";
  notes.warnings.push_back(fmt::format("line {} of the cache is damaged: see `convtune cache check`",
                                       (own != damaged.end() ? *own : damaged.front()).number));
  return notes;
}

Record Runtime::lookup(const Problem& asked, const PlanRequest& request) {
  const Problem problem = with_permitted_type(asked);
  const LayerEntries entries = entries_of(problem);
  auto choices = tuned_choices(entries, problem, compiling_.installed(), request);
  std::erase_if(choices, [](const RecordedChoice& choice) {
    return !serves_many_streams(*provider_of(*choice.entry, *choice.candidate));
  });
  return make_record(entries, problem, compiling_.installed(), request,
                     choices.empty() ? std::nullopt : std::optional(choices.front()));
}

ChosenPlan Runtime::plan(const Problem& asked, const PlanRequest& request) {
  enter_device(device_);
  const Problem problem = with_permitted_type(asked);
  LayerEntries entries = entries_of(problem);  // before the notes, since reading a line is what finds it damaged
  CacheNotes notes = notes_on(problem);
  if (problem != asked) notes.warnings.emplace_back(kTf32ForbiddenNote);
  return choose_plan(problem, std::move(entries), request, device_, request.may_compile ? compiling_ : precompiled_,
                     notes);
}

}  // namespace convtune
