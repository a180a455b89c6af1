#pragma once

#include "runtime/provider_pool.hpp"
#include "runtime/record.hpp"
#include "runtime/runner.hpp"

namespace convtune {

/// Only a measured plan was asked for, and there is none.
struct NotTuned : Unsupported {
  using Unsupported::Unsupported;
};

enum class PlanSource { tuned, nearest, heuristic };

struct ChosenPlan {
  Runner runner;
  PlanSource source;
  std::string provider;
  std::string config;
  std::function<Record()> record;  ///< on demand, since what it says of cuDNN takes loading cuBLAS
  bool passed_over_stale = false;
  std::string notes;
};

/// What the cache has to say for itself.
struct CacheNotes {
  std::vector<std::string> warnings;
  std::string if_missing;  ///< why the problem has no entry, should it have none
};

/// The first that can be built of the tuned choices, the nearest ones and the heuristics' suggestions. Throws
/// NotTuned, NotCompiled or Unsupported, with all that was passed over. A tuned plan of
/// our own kernels loads no cuBLAS, and so does not note candidates that only cuBLAS's version has made stale.
ChosenPlan choose_plan(const Problem& problem, LayerEntries entries, const PlanRequest& request, const Device& device,
                       ProviderPool& providers, const CacheNotes& notes);

}  // namespace convtune
