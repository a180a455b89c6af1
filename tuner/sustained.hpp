// The finals are timed with rests, at the GPU's full clock. A decoder leaves it none, and so runs at the power cap.
#pragma once

#include "tuner/search.hpp"

namespace convtune {

/// Gives `sustained_us` to the winner, cuDNN's best and the fastest finalist that is not cuDNN's, unless the time
/// budget runs out. False if one of them failed, which leaves its roles to be awarded again.
bool sustain_leaders(Testbed& testbed, std::vector<Measurement>& candidates, int launches,
                     const SearchOptions& options);

}  // namespace convtune
