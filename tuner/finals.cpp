#include "tuner/finals.hpp"

#include <algorithm>
#include <random>

#include "bench/statistics.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

constexpr double kWarmUpUs = 30'000;

struct Finalist {
  Measurement* candidate;
  int turns;
  bool is_costly_loser;  ///< it gets one sample, and one more run to show that it repeats
  std::vector<double> samples_us;
  std::optional<double> host_us;
  std::string disturbance;
};

bool get_ready(Testbed& testbed, Finalist& finalist, int launches) {
  const CandidateId id = id_of(*finalist.candidate);
  const int calls = finalist.candidate->time_us() < 300 ? 15 : 3;
  return attempt(*finalist.candidate, [&] {
    if (!finalist.is_costly_loser) finalist.host_us = testbed.host_us(id, calls);
    // Not counted: it builds the graph.
    if (finalist.turns > 1) testbed.sample_us(id, launches, 1);
  });
}

bool take_turn(Testbed& testbed, Finalist& finalist, int launches) {
  return attempt(*finalist.candidate, [&] {
    const auto samples_us =
        testbed.sample_us(id_of(*finalist.candidate), launches, finalist.is_costly_loser ? 1 : kSamplesPerTurn);
    finalist.samples_us.insert(finalist.samples_us.end(), samples_us.begin(), samples_us.end());
    if (auto disturbance = testbed.disturbance(); !disturbance.empty()) finalist.disturbance = std::move(disturbance);
  });
}

/// False if a finalist failed.
bool take_turns(Testbed& testbed, std::vector<Finalist>& finalists, int launches) {
  const int all_turns = std::ranges::max(finalists, {}, &Finalist::turns).turns;
  for (auto& finalist : finalists) {
    if (!get_ready(testbed, finalist, launches)) return false;
  }
  // The card may have idled while kernels compiled. The fastest finalist brings its clock back up.
  Measurement& fastest = *finalists.front().candidate;
  const int warm_ups = static_cast<int>(std::min(kWarmUpUs / (fastest.time_us() * launches), 16.0));
  const auto warm_up = [&] {
    testbed.sample_us(id_of(fastest), launches, warm_ups);
    testbed.disturbance();  // of samples that do not count
  };
  if (!attempt(fastest, warm_up)) return false;

  std::mt19937 random(1);
  for (int turn = 0; turn < all_turns; ++turn) {
    std::ranges::shuffle(finalists, random);
    for (auto& finalist : finalists) {
      // Fewer turns are spread evenly among all.
      const auto turns_by = [&](int end) { return (end * finalist.turns + all_turns / 2) / all_turns; };
      if (turns_by(turn + 1) != turns_by(turn) && !take_turn(testbed, finalist, launches)) return false;
    }
  }
  return true;
}

/// A race can pass one check and fail the next, so those that may be chosen are checked again after all their runs.
bool still_verify(Testbed& testbed, const std::vector<Finalist>& finalists, const Judge& judge) {
  bool all_hold = true;
  for (const Finalist& finalist : finalists) {
    Measurement& candidate = *finalist.candidate;
    const auto standing = [&] {
      return std::tuple(candidate.status, candidate.plan->deterministic, judge.breaches_of(candidate));
    };
    const auto before = standing();
    attempt(candidate, [&] {
      refresh_plan(testbed, candidate);
      if (finalist.is_costly_loser) {
        check_determinism(testbed, candidate, 2);
      } else {
        verify(testbed, candidate);
        check_determinism(testbed, candidate);
      }
    });
    all_hold = all_hold && standing() == before;
  }
  return all_hold;
}

/// Candidates were pruned against rivals that may have failed since. The fastest of them are verified until each
/// provider's best is again one that is known to be right, unless that one is hopeless.
void recall_pruned(Testbed& testbed, std::vector<Measurement>& candidates, const Judge& judge) {
  std::vector<Measurement*> pruned;
  for (auto& candidate : candidates) {
    if (candidate.status == Status::pruned) pruned.push_back(&candidate);
  }
  std::ranges::stable_sort(pruned, {}, &Measurement::time_us);
  for (Measurement* candidate : pruned) {
    if (judge.slowness(candidates, *candidate) < 1 && candidate->time_us() <= judge.give_up_us(candidates, *candidate))
      attempt(*candidate, [&] { verify(testbed, *candidate); });
  }
}

}  // namespace

void run_finals(Testbed& testbed, std::vector<Measurement>& candidates, std::span<const std::size_t> invited,
                int operand_sets, Effort effort, const Judge& judge) {
  while (true) {
    recall_pruned(testbed, candidates, judge);
    const int launches = judge.final_launches(candidates, operand_sets);
    std::vector<Finalist> finalists;
    std::vector<std::size_t> chosen = judge.choose_finalists(candidates, effort);
    std::ranges::copy_if(invited, std::back_inserter(chosen), [&](std::size_t i) {
      return candidates[i].status == Status::ok && std::ranges::count(chosen, i) == 0;
    });
    for (const std::size_t i : chosen) {
      finalists.push_back({&candidates[i], judge.turns_for(candidates, candidates[i], launches, effort),
                           judge.is_costly_loser(candidates, candidates[i])});
    }
    if (finalists.empty()) return;
    if (!take_turns(testbed, finalists, launches) || !still_verify(testbed, finalists, judge)) continue;
    for (const auto& finalist : finalists) {
      finalist.candidate->stage = Stage::final;
      finalist.candidate->timing = summarize(finalist.samples_us);
      if (finalist.host_us) finalist.candidate->host_us = finalist.host_us;
      note_disturbance(*finalist.candidate, finalist.disturbance);
    }
    return;
  }
}

}  // namespace convtune
