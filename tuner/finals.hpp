#pragma once

#include "bench/testbed.hpp"

namespace convtune {

/// Times the finalists afresh, with one launch count and in shuffled turns, so that a drifting clock favours none. If
/// one fails now, it loses its status and the finals start again without it.
void run_finals(Testbed& testbed, std::vector<Measurement>& candidates, int operand_sets, Effort effort);

}  // namespace convtune
