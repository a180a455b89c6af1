#include "tuner/screening.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <limits>

#include "bench/statistics.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

constexpr int kScreenSamples = 3;
constexpr int kScreenHostCalls = 5;
// A candidate this slow is screened by its probe alone.
constexpr double kLongRunUs = 2000;
// Providers end their own searches long before this.
constexpr int kMaxRounds = 16;

/// One provider's turn.
struct Round {
  std::string provider;
  int number = 0;
  std::vector<std::size_t> queue;  ///< of candidates
};

class Screening {
 public:
  Screening(Testbed& testbed, const SearchOptions& options, int launches)
      : testbed_(testbed), options_(options), judge_(options.criteria), launches_(launches) {}

  /// A provider proposes its next round as soon as one is measured, so that it compiles during the others' turns.
  std::vector<Measurement> run() {
    std::deque<Round> rounds;
    for (const auto& provider : options_.providers) {
      if (Measurement whole{.provider = provider.name}; skips(whole)) {
        candidates_.push_back(std::move(whole));
      } else {
        enlist({provider.name}, rounds);
      }
    }
    // The first gives a time to prune against. Ours follow, the most specialised first, since those are likeliest to
    // give a better one. The other vendors' long turns then cover the wait for our compiler.
    if (!rounds.empty()) {
      const auto is_ours = [&](const Round& round) { return !is_vendor(options_.providers, round.provider); };
      std::reverse(rounds.begin() + 1, std::stable_partition(rounds.begin() + 1, rounds.end(), is_ours));
    }
    while (!rounds.empty()) {
      const Round round = take_next(rounds);
      screen_all(round.queue);
      if (deserves_another(round)) enlist({round.provider, round.number + 1}, rounds);
    }
    return std::move(candidates_);
  }

 private:
  /// Marks the candidate, if it is known to break a limit and such ones are not measured.
  bool skips(Measurement& candidate) const {
    return options_.skips_excluded && exclude(candidate, options_.criteria.limits);
  }

  /// Our later rounds have only just begun to compile, so they let all others go first.
  Round take_next(std::deque<Round>& rounds) const {
    auto next = std::ranges::find_if(
        rounds, [&](const Round& round) { return round.number == 0 || is_vendor(options_.providers, round.provider); });
    if (next == rounds.end()) next = rounds.begin();
    Round taken = std::move(*next);
    rounds.erase(next);
    return taken;
  }

  bool deserves_another(const Round& round) const {
    if (!has_time_ || round.number + 1 == kMaxRounds) return false;
    return options_.effort == Effort::exhaustive ||
           !judge_.is_outclassed(candidates_, round.provider, options_.providers);
  }

  void screen_all(const std::vector<std::size_t>& queue) {
    for (const std::size_t i : queue) {
      Measurement& candidate = candidates_[i];
      has_time_ = has_time_ && !(options_.is_out_of_time && options_.is_out_of_time());
      if (!has_time_) {
        candidate.status = Status::over_limit;
        candidate.reason = kOutOfTime;
      } else if (is_not_worth_a_run(candidate)) {
        candidate.status = Status::pruned;
        candidate.reason = "not run: this provider's first choices took over 10 times as long as the best";
      } else {
        attempt(candidate, [&] { screen(candidate); });
      }
    }
  }

  /// cuDNN's best must be found however slow it is. Nor does it always rank its best first, so only a quick search
  /// gives up on it behind our copies.
  bool is_not_worth_a_run(const Measurement& candidate) const {
    const bool is_spared = options_.effort == Effort::quick ? is_yardstick(options_.providers, candidate.provider)
                                                            : is_vendor(options_.providers, candidate.provider);
    return candidate.roles.empty() && !is_spared && judge_.is_past_hope(candidates_, candidate.provider);
  }

  /// A provider climbs from its best, which should be the best that is allowed. It hears only of what it has proposed:
  /// from the cache's choice it would climb a step further in each run, and tuning again would never settle.
  Feedback feedback_for(const std::string& provider, int round) const {
    Feedback feedback{.round = round};
    std::ranges::copy_if(candidates_, std::back_inserter(feedback.measured), [&](const Measurement& m) {
      return m.provider == provider && !inherited_.contains(id_of(m));
    });
    const auto is_allowed = [&](const Measurement& m) {
      return m.status == Status::ok && judge_.breaches_of(m).none();
    };
    if (std::ranges::any_of(feedback.measured, is_allowed)) exclude_all(feedback.measured, options_.criteria.limits);
    return feedback;
  }

  std::vector<Proposal> ask(const std::string& provider, int round) {
    if (!options_.configs.empty()) {
      std::vector<Proposal> proposals;
      for (const auto& config : std::span(options_.configs).first(round == 0 ? options_.configs.size() : 0))
        proposals.push_back({config});
      return proposals;
    }
    std::vector<Proposal> proposals =
        round == 0 ? testbed_.propose(provider, options_.effort)
                   : testbed_.refine(provider, options_.effort, feedback_for(provider, round - 1));
    for (const Proposal& proposal : proposals) inherited_.erase({provider, proposal.config});
    if (round == 0) add_precedent(provider, proposals);
    return proposals;
  }

  /// A role makes a finalist, and these two are given afresh after the finals.
  void add_precedent(const std::string& provider, std::vector<Proposal>& proposals) {
    const auto add = [&](const CandidateId& id, Role role) {
      if (id.provider != provider) return;
      if (std::ranges::count(proposals, id.config, &Proposal::config) == 0) inherited_.insert(id);
      proposals.push_back({id.config, {role}});
    };
    if (const auto& incumbent = options_.precedent.incumbent) add(*incumbent, Role::winner);
    for (const CandidateId& kept : options_.precedent.lasting) add(kept, Role::cudnn_best);
  }

  /// Queues what the provider proposes in this round, unless it has nothing more.
  void enlist(Round round, std::deque<Round>& rounds) {
    const std::string& provider = round.provider;
    std::vector<Proposal> proposals;
    if (Measurement refusal{.provider = provider};
        !attempt(refusal, [&] { proposals = ask(provider, round.number); })) {
      if (round.number > 0) refusal.reason = "its search ended early: " + refusal.reason;
      candidates_.push_back(std::move(refusal));
    }
    std::vector<std::string> configs;
    for (const auto& proposal : proposals) {
      const auto index = merge(provider, proposal);
      if (!index || std::ranges::count(round.queue, *index) > 0 || skips(candidates_[*index])) continue;
      round.queue.push_back(*index);
      configs.push_back(proposal.config);
    }
    // If preparing fails, each candidate is still planned by itself, and the one at fault shows.
    Measurement ignored;
    if (!configs.empty()) attempt(ignored, [&] { testbed_.prepare(provider, configs); });
    if (!proposals.empty()) rounds.push_back(std::move(round));
  }

  /// The candidate's index, if it needs screening: it is new, or was pruned and has now been given a role.
  std::optional<std::size_t> merge(const std::string& provider, const Proposal& proposal) {
    const auto [place, is_new] = indices_.try_emplace({provider, proposal.config}, candidates_.size());
    if (is_new) candidates_.push_back({.provider = provider, .config = proposal.config});
    Measurement& candidate = candidates_[place->second];
    candidate.roles.insert(proposal.roles.begin(), proposal.roles.end());
    if (proposal.claimed_us) candidate.claimed_us = proposal.claimed_us;
    if (proposal.config.empty()) {
      candidate.status = Status::pruned;
      candidate.reason = proposal.why_unknown;
    } else if (is_new || (candidate.status == Status::pruned && !proposal.roles.empty())) {
      return place->second;
    }
    return std::nullopt;
  }

  /// However fast our kernels are, or cuDNN is by way of our copies, they must not keep its own best from being found.
  double give_up_us(const Measurement& candidate) const {
    if (!is_yardstick(options_.providers, candidate.provider)) return judge_.give_up_us(candidates_, candidate);
    std::vector<Measurement> theirs;
    std::ranges::copy_if(candidates_, std::back_inserter(theirs), [&](const Measurement& other) {
      return other.status == Status::ok && is_yardstick(options_.providers, other.provider);
    });
    return judge_.give_up_us(theirs, candidate);
  }

  void screen(Measurement& candidate) {
    const CandidateId id = id_of(candidate);
    const bool may_prune = options_.configs.empty();
    candidate.plan = testbed_.plan(id);
    if (skips(candidate)) return;
    const double limit_us = may_prune ? give_up_us(candidate) : std::numeric_limits<double>::infinity();
    candidate.timing = summarize({testbed_.probe_us(id, limit_us)});
    const bool is_hopeless = candidate.time_us() > limit_us;
    if (!is_hopeless && candidate.time_us() < kLongRunUs) {
      const int launches = std::min(launches_, launches_for(candidate.time_us(), kLongRunUs, kMaxLaunches));
      candidate.timing = summarize(testbed_.sample_us(id, launches, kScreenSamples));
      if (options_.criteria.objective == Objective::eager) candidate.host_us = testbed_.host_us(id, kScreenHostCalls);
    }
    note_disturbance(candidate, testbed_.disturbance());
    if (!may_prune || (!is_hopeless && judge_.deserves_verifying(candidates_, candidate))) {
      verify(testbed_, candidate);
      // The finals check this in any case, but by then a false claim would have pruned true ones.
      if (options_.criteria.limits.deterministic_only) check_determinism(testbed_, candidate);
    } else {
      candidate.status = Status::pruned;
      const double slowness = judge_.slowness(candidates_, candidate);
      candidate.reason = slowness > 0 ? fmt::format("{:.2f} times as slow as this provider's best so far", slowness)
                                      : fmt::format("{:.0f} times as slow as the best so far",
                                                    candidate.time_us() / best_time_us(candidates_));
    }
  }

  Testbed& testbed_;
  const SearchOptions& options_;
  Judge judge_;
  int launches_;
  bool has_time_ = true;
  std::vector<Measurement> candidates_;
  std::map<CandidateId, std::size_t> indices_;
  std::set<CandidateId> inherited_;  ///< from the cache, and not proposed by this search
};

}  // namespace

std::vector<Measurement> screen_candidates(Testbed& testbed, const SearchOptions& options, int launches) {
  return Screening(testbed, options, launches).run();
}

}  // namespace convtune
