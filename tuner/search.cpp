#include "tuner/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bench/statistics.hpp"
#include "core/error.hpp"
#include "tuner/decisions.hpp"
#include "tuner/finals.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

constexpr double kScreenSampleUs = 300;
constexpr int kScreenSamples = 3;
// A candidate this slow is screened by its probe alone.
constexpr double kLongRunUs = 2000;
// Providers end their own searches long before this.
constexpr int kMaxRounds = 16;

/// The first stage: cheap samples of everything, in rounds.
class Screening {
 public:
  Screening(Testbed& testbed, const SearchOptions& options, int launches)
      : testbed_(testbed), options_(options), launches_(launches) {}

  /// All providers propose before any is measured, so that the later ones compile meanwhile.
  std::vector<Measurement> run() {
    std::vector<std::string> active;
    for (const auto& provider : options_.providers) active.push_back(provider.name);
    for (int round = 0; round < kMaxRounds && !active.empty(); ++round) {
      std::vector<std::size_t> queue;
      std::erase_if(active, [&](const std::string& provider) { return !enlist(provider, round, queue); });
      for (const std::size_t i : queue) attempt(candidates_[i], [&] { screen(candidates_[i]); });
    }
    return std::move(candidates_);
  }

 private:
  std::vector<Proposal> ask(const std::string& provider, int round) {
    if (!options_.configs.empty()) {
      std::vector<Proposal> proposals;
      for (const auto& config : std::span(options_.configs).first(round == 0 ? options_.configs.size() : 0))
        proposals.push_back({config});
      return proposals;
    }
    if (round == 0) return testbed_.propose(provider, options_.effort);
    Feedback feedback{.round = round - 1};
    std::ranges::copy_if(candidates_, std::back_inserter(feedback.measured),
                         [&](const Measurement& m) { return m.provider == provider; });
    return testbed_.refine(provider, options_.effort, feedback);
  }

  /// Queues what the provider proposes in this round. False if it has nothing more.
  bool enlist(const std::string& provider, int round, std::vector<std::size_t>& queue) {
    std::vector<Proposal> proposals;
    if (Measurement refusal{.provider = provider}; !attempt(refusal, [&] { proposals = ask(provider, round); })) {
      if (round > 0) refusal.reason = "its search ended early: " + refusal.reason;
      candidates_.push_back(std::move(refusal));
    }
    std::vector<std::string> configs;
    for (const auto& proposal : proposals) {
      const auto index = merge(provider, proposal);
      if (!index || std::ranges::count(queue, *index) > 0) continue;
      queue.push_back(*index);
      configs.push_back(proposal.config);
    }
    // If preparing fails, each candidate is still planned by itself, and the one at fault shows.
    Measurement ignored;
    if (!configs.empty()) attempt(ignored, [&] { testbed_.prepare(provider, configs); });
    return !proposals.empty();
  }

  /// The candidate's index, if it needs screening: it is new, or was pruned and has now been given a role.
  std::optional<std::size_t> merge(const std::string& provider, const Proposal& proposal) {
    const auto [place, is_new] = indices_.try_emplace({provider, proposal.config}, candidates_.size());
    if (is_new) candidates_.push_back({.provider = provider, .config = proposal.config});
    Measurement& candidate = candidates_[place->second];
    candidate.roles.insert(proposal.roles.begin(), proposal.roles.end());
    if (proposal.claimed_us) candidate.claimed_us = proposal.claimed_us;
    if (is_new || (candidate.status == Status::pruned && !proposal.roles.empty())) return place->second;
    return std::nullopt;
  }

  void screen(Measurement& candidate) {
    const CandidateId id = id_of(candidate);
    const bool may_prune = options_.configs.empty();
    candidate.plan = testbed_.plan(id);
    const double limit_us = give_up_us(candidates_, candidate);
    candidate.timing = summarize({testbed_.probe_us(id, limit_us)});
    const bool is_hopeless = may_prune && candidate.time_us() > limit_us;
    if (!is_hopeless && candidate.time_us() < kLongRunUs) {
      const int launches = std::min(launches_, launches_for(candidate.time_us(), kLongRunUs, kMaxLaunches));
      candidate.timing = summarize(testbed_.sample_us(id, launches, kScreenSamples));
    }
    if (!may_prune || (!is_hopeless && deserves_verifying(candidates_, candidate))) {
      verify(testbed_, candidate);
    } else {
      candidate.status = Status::pruned;
      candidate.reason = fmt::format("{:.2f} times as slow as this provider's best so far",
                                     candidate.time_us() / best_time_us(candidates_, candidate.provider));
    }
  }

  Testbed& testbed_;
  const SearchOptions& options_;
  int launches_;
  std::vector<Measurement> candidates_;
  std::map<CandidateId, std::size_t> indices_;
};

}  // namespace

std::vector<ProviderInfo> select_providers(std::span<const ProviderInfo> available,
                                           std::span<const std::string> names) {
  const auto selects = [](const std::string& name, const ProviderInfo& provider) {
    return provider.name == name || provider.name.starts_with(name + "-");
  };
  for (const auto& name : names) {
    if (std::ranges::any_of(available, [&](const auto& provider) { return selects(name, provider); })) continue;
    std::vector<std::string> known;
    for (const auto& provider : available) known.push_back(provider.name);
    throw InputError(fmt::format("unknown provider '{}': this device has {}", name, fmt::join(known, ", ")));
  }
  std::vector<ProviderInfo> selected;
  std::ranges::copy_if(available, std::back_inserter(selected), [&](const ProviderInfo& provider) {
    return names.empty() || std::ranges::any_of(names, [&](const auto& name) { return selects(name, provider); });
  });
  return selected;
}

void anticipate(Testbed& testbed, const Problem& problem, const SearchOptions& options) {
  if (find_unimplemented(problem) || !options.configs.empty()) return;
  for (const auto& provider : options.providers) {
    Measurement ignored;  // the problem's own search meets the same failure, and records it
    attempt(ignored, [&] { testbed.anticipate(provider.name, problem, options.effort); });
  }
}

LayerResult search(Testbed& testbed, const Layer& layer, const Environment& environment, const SearchOptions& options) {
  LayerResult result{.layer = layer, .environment = environment, .l2 = options.l2};
  const LoadedProblem loaded = testbed.load(layer.problem, options.l2);
  result.ceilings = loaded.ceilings;
  const int launches = launches_for(limit_us(layer.problem, loaded.ceilings).value_or(kScreenSampleUs), kScreenSampleUs,
                                    loaded.operand_sets);
  result.candidates = Screening(testbed, options, launches).run();
  run_finals(testbed, result.candidates, loaded.operand_sets, options.effort);
  award_roles(result.candidates, options.providers);
  return result;
}

}  // namespace convtune
