#pragma once

#include <functional>

#include "bench/testbed.hpp"

namespace convtune {

inline CandidateId id_of(const Measurement& candidate) { return {candidate.provider, candidate.config}; }

/// Runs `work` on a candidate's behalf. If the candidate fails, so does only it: its status and reason say how, and
/// this returns false. A MachineError other than OutOfMemory is nobody's fault, and passes through.
bool attempt(Measurement& candidate, const std::function<void()>& work);

/// Sets the status from the verifier's verdict.
void verify(Testbed& testbed, Measurement& candidate);

}  // namespace convtune
