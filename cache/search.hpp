// What a search was asked to do, and whether one search makes another needless.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/measurement.hpp"

namespace convtune {

/// What a candidate must keep to. The default allows everything.
struct Limits {
  std::optional<std::int64_t> max_workspace_bytes;
  bool deterministic_only = false;
  std::optional<double> max_error;
  std::set<std::string> denied;  ///< providers' names, or whole words of a config

  bool operator==(const Limits&) const = default;
};

struct Search {
  std::vector<ProviderInfo> providers;
  Effort effort = Effort::normal;
  Limits limits;
};

/// One provider's part in a search. An entry records these, because its providers may come from different runs.
struct ProviderSearch {
  ProviderInfo provider;
  Effort effort = Effort::normal;
  Limits limits;

  bool operator==(const ProviderSearch&) const = default;
};

/// A limit on something that was never measured is not met.
bool allows(const Limits& limits, const Measurement& candidate);

/// Whether `done` had the same provider at the same versions, no less effort and no tighter limits.
bool covers(const ProviderSearch& done, const ProviderSearch& wanted);

}  // namespace convtune
