#include "tuner/trial.hpp"

namespace convtune {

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
  candidate.error = verdict.error;
  candidate.verified = verdict.coverage;
}

}  // namespace convtune
