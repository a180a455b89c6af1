// A testbed whose candidates do what a script says.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "tuner/search.hpp"

namespace convtune {

struct Script {
  double screen_us = 0;
  double final_us = screen_us;
  int passes = 100;  ///< verifications before the first that fails
  bool crashes_in_finals = false;
  double spread_us = 0;  ///< of its samples, to either side
  double host_us = 2;
  PlanInfo plan;
  double error = 0;
  int repeats = -1;  ///< checks of determinism before the only one that fails
  bool is_disturbed = false;
  double exponent = 0;       ///< its time goes with the pixels to this power; 0 for no estimate
  double hot_us = final_us;  ///< its time once it has run for half a second with no rest
  bool crashes_when_hot = false;
};

class ScriptedTestbed : public Testbed {
 public:
  Problem problem;
  std::map<CandidateId, Script> scripts;
  std::map<std::string, std::vector<std::vector<Proposal>>> rounds;
  SearchOptions options{.providers = {{.name = "vendor", .vendor = true}, {.name = "ours"}}};
  std::function<void(const Problem&)> on_load = [](const Problem& /*problem*/) {};
  std::map<std::string, int> runs;          ///< requests that run the candidate
  std::map<std::string, double> loaded_us;  ///< in bursts
  Feedback last_feedback;
  std::map<std::string, int> verifications;
  std::set<int> final_launches;
  std::vector<std::string> final_order;
  std::vector<std::string> screening_order;  ///< "prepare CONFIG" and "probe CONFIG"

  void add(const std::string& provider, std::size_t round, const Proposal& proposal, std::optional<Script> script) {
    rounds[provider].resize(std::max(rounds[provider].size(), round + 1));
    rounds[provider][round].push_back(proposal);
    if (script) scripts[{provider, proposal.config}] = *script;
  }

  std::vector<Measurement> run() {
    in_finals_ = false;
    return search(*this, {.problem = problem}, {}, options).candidates;
  }

  Inventory inventory() override { return {}; }
  void anticipate(const std::string& /*provider*/, const Problem& /*problem*/, Effort /*effort*/) override {}
  LoadedProblem load(const Problem& loaded, L2Mode /*l2*/) override {
    on_load(loaded);
    return {{1, 1, 1}, 16};
  }
  std::vector<Proposal> propose(const std::string& provider, Effort /*effort*/) override {
    if (!rounds.contains(provider)) throw Unsupported("not for this problem");
    return rounds.at(provider).at(0);
  }
  std::vector<Proposal> refine(const std::string& provider, Effort /*effort*/, const Feedback& feedback) override {
    last_feedback = feedback;
    const auto next = static_cast<std::size_t>(feedback.round) + 1;
    return next < rounds.at(provider).size() ? rounds.at(provider)[next] : std::vector<Proposal>{};
  }
  void prepare(const std::string& /*provider*/, const std::vector<std::string>& configs) override {
    for (const auto& config : configs) screening_order.push_back("prepare " + config);
  }
  PlanInfo plan(const CandidateId& candidate) override { return scripts.at(candidate).plan; }
  std::vector<double> scalings(const CandidateId& candidate, const std::vector<Problem>& others) override {
    const double exponent = scripts.at(candidate).exponent;
    std::vector<double> factors;
    for (const Problem& other : others) {
      const double ratio = static_cast<double>(other.pixels()) / static_cast<double>(problem.pixels());
      factors.push_back(exponent == 0 ? 0 : std::pow(ratio, exponent));
    }
    return factors;
  }
  double probe_us(const CandidateId& candidate, double /*give_up_us*/) override {
    screening_order.push_back("probe " + candidate.config);
    return run_script(candidate).screen_us;
  }
  std::vector<double> sample_us(const CandidateId& candidate, int launches, int count) override {
    const Script& script = run_script(candidate);
    if (in_finals_ && script.crashes_in_finals) throw DeviceFault("illegal address");
    if (in_finals_) final_launches.insert(launches);
    if (in_finals_ && count == 3) final_order.push_back(candidate.config);
    is_disturbed_ = is_disturbed_ || script.is_disturbed;
    std::vector<double> samples;
    for (int i = 0; i < count; ++i)
      samples.push_back((in_finals_ ? script.final_us : script.screen_us) + (i % 3 - 1) * script.spread_us);
    return samples;
  }
  double burst_us(const CandidateId& candidate, int launches, int replays) override {
    const Script& script = run_script(candidate);
    const bool is_hot = loaded_us[candidate.config] > 500'000;
    if (is_hot && script.crashes_when_hot) throw DeviceFault("illegal address");
    const double time_us = is_hot ? script.hot_us : script.final_us;
    loaded_us[candidate.config] += time_us * launches * replays;
    return time_us;
  }
  std::string disturbance() override { return std::exchange(is_disturbed_, false) ? "it was hot" : ""; }
  bool is_repeatable(const CandidateId& candidate, int /*runs*/) override {
    return run_script(candidate).repeats-- != 0;
  }
  Verdict verify(const CandidateId& candidate) override {
    const Script& script = run_script(candidate);
    return {.fault = verifications[candidate.config]++ < script.passes ? "" : "mismatch", .error = script.error};
  }
  double host_us(const CandidateId& candidate, int /*calls*/) override {
    in_finals_ = true;
    return run_script(candidate).host_us;
  }

 private:
  Script& run_script(const CandidateId& candidate) {
    ++runs[candidate.config];
    return scripts.at(candidate);
  }

  bool in_finals_ = false;
  bool is_disturbed_ = false;
};

inline const Measurement& named(const std::vector<Measurement>& all, const std::string& config) {
  return *std::ranges::find(all, config, &Measurement::config);
}

}  // namespace convtune
