#pragma once

#include "runtime/bundle.hpp"
#include "runtime/planner.hpp"

namespace convtune {

/// A cache or a bundle, opened for one device. Any number of threads may use it, and it must outlive its plans.
class Runtime {
 public:
  Runtime(Tuning tuning, Device device, const std::filesystem::path& kernel_folder, ProviderList list = make_providers);

  /// The best tuned choice of that very problem. It builds nothing.
  Record lookup(const Problem& asked, const PlanRequest& request);

  /// Throws as choose_plan does.
  ChosenPlan plan(const Problem& asked, const PlanRequest& request);

 private:
  LayerEntries entries_of(const Problem& problem);
  CacheNotes notes_on(const Problem& problem);

  Device device_;
  std::mutex contents_mutex_;  ///< the contents parse a line when it is first asked for
  Tuning tuning_;
  std::map<Problem, std::vector<CacheKey>> keys_by_layer_;  ///< under their layer_key
  std::size_t other_models_entries_ = 0;
  ProviderPool compiling_;
  ProviderPool precompiled_;
};

}  // namespace convtune
