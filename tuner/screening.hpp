#pragma once

#include "tuner/search.hpp"

namespace convtune {

/// The first stage of a search: cheap samples of all that the providers propose, in rounds. Those that could win are
/// verified. The problem must be loaded.
std::vector<Measurement> screen_candidates(Testbed& testbed, const SearchOptions& options, int launches);

}  // namespace convtune
