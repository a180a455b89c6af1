#pragma once

#include <map>

#include "bench/pacer.hpp"
#include "bench/sample_guard.hpp"
#include "bench/testbed.hpp"

namespace convtune {

using ProviderFactory = std::function<std::vector<std::unique_ptr<Provider>>(const Device&, Compiler&)>;

/// A testbed in this process.
class LocalTestbed : public Testbed, private TrialMemory {
 public:
  LocalTestbed(Device device, const ProviderFactory& make_providers, OuterCompiler compile = {});

  Inventory inventory() override;
  void anticipate(const std::string& provider, const Problem& problem, Effort effort) override;
  LoadedProblem load(const Problem& problem, L2Mode l2) override;
  std::vector<Proposal> propose(const std::string& provider, Effort effort) override;
  std::vector<Proposal> refine(const std::string& provider, Effort effort, const Feedback& feedback) override;
  void prepare(const std::string& provider, const std::vector<std::string>& configs) override;
  PlanInfo plan(const CandidateId& candidate) override;
  std::vector<double> scalings(const CandidateId& candidate, const std::vector<Problem>& others) override;
  double probe_us(const CandidateId& candidate, double give_up_us) override;
  std::vector<double> sample_us(const CandidateId& candidate, int launches, int count) override;
  double burst_us(const CandidateId& candidate, int launches, int replays) override;
  std::string disturbance() override { return guard_.disturbance(); }
  Verdict verify(const CandidateId& candidate) override;
  bool is_repeatable(const CandidateId& candidate, int runs) override;
  double host_us(const CandidateId& candidate, int calls) override;

  /// Throws DeviceFault if an earlier failure has left the device unusable.
  void check_health();

 private:
  struct Recorded {
    int launches = 0;
    int moves = 0;  ///< of the arena, when it was made
    Recording recording;
  };

  Operands lend(std::int64_t workspace_bytes) override;
  Backend& backend();
  Provider& provider_named(const std::string& name);
  const Plan& plan_of(const CandidateId& candidate);
  /// With its workspace in place, and its filters prepared.
  const Plan& runnable(const CandidateId& candidate);
  const Recording& recording_of(const CandidateId& candidate, int launches);
  const Problem& problem() const { return arena_.value().problem(); }
  /// For the pacer: what so many calls take at the GPU's peak rate.
  double load_us(int calls) const;
  std::vector<double> paced_times_us(const Recording& recording, int launches, int count);

  Device device_;
  Compiler compiler_;
  std::unique_ptr<Backend> backend_;
  SampleGuard guard_;
  Pacer pacer_;
  std::vector<std::pair<std::string, std::unique_ptr<Provider>>> providers_;
  std::map<DataType, Ceilings> ceilings_;
  std::optional<Arena> arena_;
  std::optional<Verifier> verifier_;
  L2Mode l2_ = L2Mode::cold;
  std::map<CandidateId, std::unique_ptr<Plan>> plans_;
  std::map<CandidateId, Recorded> recordings_;
  std::set<CandidateId> uncaptured_;
  std::map<CandidateId, std::optional<Bits>> fingerprints_;  ///< from the last verification
  std::optional<CandidateId> prepared_for_;                  ///< whose filters the arena holds
};

}  // namespace convtune
