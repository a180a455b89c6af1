#include "tuner/trial.hpp"

namespace convtune {
namespace {

constexpr std::string_view kDisturbedNote = "timed while ";

void withdraw_determinism(PlanInfo& plan) {
  plan.deterministic = false;
  add_plan_note(plan, "claims to be deterministic, but its runs differ");
}

}  // namespace

bool attempt(Measurement& candidate, const std::function<void()>& work) {
  const auto fail = [&](Status status, const std::exception& error) {
    candidate.status = status;
    candidate.reason = error.what();
    return false;
  };
  try {
    work();
    return true;
  } catch (const Unsupported& error) {
    return fail(Status::unsupported, error);
  } catch (const OutOfMemory& error) {
    return fail(Status::over_limit, error);
  } catch (const Hang& error) {
    return fail(Status::timeout, error);
  } catch (const DeviceFault& error) {
    return fail(Status::crashed, error);
  }
}

void verify(Testbed& testbed, Measurement& candidate) {
  Verdict verdict = testbed.verify(id_of(candidate));
  candidate.status = verdict.fault.empty() ? Status::ok : Status::wrong;
  candidate.reason = std::move(verdict.fault);
  // Where runs differ, the worst counts.
  candidate.error = verdict.fault.empty() ? std::max(candidate.error, verdict.error) : verdict.error;
  candidate.verified = verdict.coverage;
}

void check_determinism(Testbed& testbed, Measurement& candidate, int runs) {
  if (candidate.status != Status::ok || !candidate.plan->deterministic) return;
  if (!testbed.is_repeatable(id_of(candidate), runs)) withdraw_determinism(*candidate.plan);
}

void refresh_plan(Testbed& testbed, Measurement& candidate) {
  PlanInfo plan = testbed.plan(id_of(candidate));
  if (plan.deterministic && candidate.plan && !candidate.plan->deterministic) withdraw_determinism(plan);
  candidate.plan = std::move(plan);
}

void add_plan_note(PlanInfo& plan, std::string_view note) {
  plan.notes.append(plan.notes.empty() ? "" : "; ").append(note);
}

void note_disturbance(Measurement& candidate, const std::string& disturbance) {
  if (!disturbance.empty()) add_plan_note(candidate.plan.value(), std::string(kDisturbedNote) + disturbance);
}

std::string_view disturbance_of(const Measurement& candidate) {
  if (!candidate.plan) return {};
  std::string_view notes = candidate.plan->notes;
  const std::size_t start = notes.find(kDisturbedNote);
  if (start == std::string_view::npos) return {};
  notes.remove_prefix(start + kDisturbedNote.size());
  return notes.substr(0, notes.find(';'));
}

}  // namespace convtune
