#pragma once

#include "bench/testbed.hpp"
#include "tuner/judge.hpp"

namespace convtune {

/// Times the finalists afresh, with one launch count and in shuffled turns, so that a drifting clock favours none. If
/// one fails now, or proves less exact or repeatable than it seemed, the finals start again in that knowledge.
/// The `invited` take part too, if they are verified.
void run_finals(Testbed& testbed, std::vector<Measurement>& candidates, std::span<const std::size_t> invited,
                int operand_sets, Effort effort, const Judge& judge = Judge({}));

}  // namespace convtune
