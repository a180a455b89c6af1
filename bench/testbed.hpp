#pragma once

#include "bench/verifier.hpp"
#include "core/error.hpp"

namespace convtune {

/// The device, or the worker that drives it, did not finish in time.
struct Hang : DeviceFault {
  using DeviceFault::DeviceFault;
};

/// Far more than one run of any candidate that works, so that only a hang runs into it.
double slowest_run_s(const Problem& problem, bool on_gpu);

struct CandidateId {
  std::string provider;
  std::string config;

  auto operator<=>(const CandidateId&) const = default;
};

/// The device and what can run on it.
struct Inventory {
  Environment environment;
  std::vector<ProviderInfo> providers;
  std::string warning;  ///< about tuning on this device; empty if there is none
};

struct LoadedProblem {
  Ceilings ceilings;
  int operand_sets = 0;  ///< the most launches that one sample can hold
};

/// One device with its providers, under one timer and one verifier. It measures what it is told to and decides nothing.
/// A candidate that cannot run gives Unsupported, one that does not fit OutOfMemory, and one that fails DeviceFault.
class Testbed {
 public:
  virtual ~Testbed() = default;

  /// Starts nothing on the GPU.
  virtual Inventory inventory() = 0;
  /// Lets a provider start compiling for a later problem.
  virtual void anticipate(const std::string& provider, const Problem& problem, Effort effort) = 0;

  /// All that follows is about this problem.
  virtual LoadedProblem load(const Problem& problem, L2Mode l2) = 0;

  virtual std::vector<Proposal> propose(const std::string& provider, Effort effort) = 0;
  virtual std::vector<Proposal> refine(const std::string& provider, Effort effort, const Feedback& feedback) = 0;
  virtual void prepare(const std::string& provider, const std::vector<std::string>& configs) = 0;

  /// Asked again after timing, its notes also say if the candidate could not be captured in a graph.
  virtual PlanInfo plan(const CandidateId& candidate) = 0;
  /// The provider's estimate of the candidate's time on each of `others`, over its time here. 0 where it has none.
  virtual std::vector<double> scalings(const CandidateId& candidate, const std::vector<Problem>& others) = 0;

  /// The rough time of one call, at the least cost. If that is far beyond `give_up_us`, the candidate runs only once.
  virtual double probe_us(const CandidateId& candidate, double give_up_us) = 0;
  /// `count` samples, each the mean of `launches` calls on different operands.
  virtual std::vector<double> sample_us(const CandidateId& candidate, int launches, int count) = 0;
  /// The mean time of a call over `replays` samples' worth of them, with no rest and no flush in between.
  virtual double burst_us(const CandidateId& candidate, int launches, int replays) = 0;
  /// What troubled the samples since the last call in spite of retakes, such as throttling; empty if nothing.
  virtual std::string disturbance() = 0;
  virtual Verdict verify(const CandidateId& candidate) = 0;
  /// Whether `runs` calls on the same operands give the same bits. The last verification's counts as one.
  virtual bool is_repeatable(const CandidateId& candidate, int runs) = 0;
  /// The CPU time to enqueue one call: the median of `calls`.
  virtual double host_us(const CandidateId& candidate, int calls) = 0;
};

/// How many calls of `time_us` each go into one sample. Enough of them hide the cost of starting a graph; too many take
/// long and heat the card.
int launches_for(double time_us, double sample_us, int operand_sets);

/// The length that a finalist's sample aims at.
inline constexpr double kFinalSampleUs = 2000;

}  // namespace convtune
