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

/// Holds a verified plan to its claim of being deterministic, and withdraws the claim if its runs differ. A few are
/// enough: sums by atomics differ somewhere in nearly every run.
void check_determinism(Testbed& testbed, Measurement& candidate, int runs = 4);

/// Asks what the plan says of itself now that it has been timed. A claim that was withdrawn stays so.
void refresh_plan(Testbed& testbed, Measurement& candidate);

void add_plan_note(PlanInfo& plan, std::string_view note);

/// Flags the candidate's time in its notes, unless `disturbance` is empty.
void note_disturbance(Measurement& candidate, const std::string& disturbance);

/// What that was; empty if the time is not flagged.
std::string_view disturbance_of(const Measurement& candidate);

}  // namespace convtune
