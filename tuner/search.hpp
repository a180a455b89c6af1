#pragma once

#include "bench/testbed.hpp"
#include "tuner/judge.hpp"

namespace convtune {

/// A cache's candidates that are finalists in a new search, whether or not a provider proposes them.
struct Precedent {
  /// The present choice. It wins a tie.
  std::optional<CandidateId> incumbent;
  /// Those of a wider search, which will stay in the cache. Their old times must not compete with new ones.
  std::vector<CandidateId> lasting;
};

struct SearchOptions {
  std::vector<ProviderInfo> providers;
  Effort effort = Effort::normal;
  L2Mode l2 = L2Mode::cold;
  /// If not empty, the only configurations to measure. There must be one provider.
  std::vector<std::string> configs;
  Criteria criteria;
  /// Whether what a limit excludes is left unmeasured, where that can be known beforehand.
  bool skips_excluded = false;
  Precedent precedent;
  /// If given, the leading finalists are also timed under so many seconds of continuous load.
  std::optional<double> sustained_s;
  /// Once it says so, screening ends and the finals are short.
  std::function<bool()> is_out_of_time;
};

/// Those of `available` that `names` selects, in their own order; all if there are no names. A name may also be the
/// part of several before their hyphen: `cudnn`. Throws InputError for a name that selects none.
std::vector<ProviderInfo> select_providers(std::span<const ProviderInfo> available, std::span<const std::string> names);

/// Lets the providers start compiling for a problem that will be searched soon.
void anticipate(Testbed& testbed, const Problem& problem, const SearchOptions& options);

/// Screens and verifies all that the providers propose, holds the finals and awards the roles. Those that may be lent
/// to other sizes are then verified at one. A measured candidate that breaks a limit cannot win, but keeps its status
/// until `exclude_all`. Throws OutOfMemory if the problem's own tensors do not fit.
LayerResult search(Testbed& testbed, const Layer& layer, const Environment& environment, const SearchOptions& options);

/// Why a finished search did not give what was asked, if it did not.
std::optional<std::string> find_failure(const LayerResult& result, const SearchOptions& options);

}  // namespace convtune
