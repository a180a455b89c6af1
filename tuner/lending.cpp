#include "tuner/lending.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/problem_text.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

constexpr std::array kPixelRatios{0.0625, 0.125, 0.25, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 0.95, 1.1,
                                  1.2,    1.35,  1.5,  1.7,  2.0,  2.4,  3.0,  4.0,  8.0,  16.0};
// Of the geometric mean over those sizes.
constexpr double kLeastGain = 1.004;
// Behind the fastest candidate for any size: a provider's best, and then another of that provider's.
constexpr double kFarthestProvider = 1.25;
constexpr double kFarthestCandidate = 2.5;
// Elements in 16 bytes of the narrowest type.
constexpr std::int64_t kWidestPiece = 8;

/// Gives each axis that the problem has size_for(its size, the least that it may have, its number), in units that keep
/// an upsampled one even. A single pixel counts as an image.
template <class SizeFor>
Problem resized_by(Problem problem, SizeFor size_for) {
  const bool is_one_pixel = problem.d.size * problem.h.size * problem.w.size == 1;
  for (std::size_t i = 0; Axis * axis : {&problem.d, &problem.h, &problem.w}) {
    const std::int64_t unit = problem.prologue.upsampled.at(i) ? 2 : 1;
    const std::int64_t least = ceil_div(std::max<std::int64_t>(axis->reach() - axis->pad - axis->pad_end, 1), unit);
    if (axis->size > 1 || (is_one_pixel && i > 0)) axis->size = unit * size_for(axis->size / unit, least, i);
    ++i;
  }
  return problem;
}

bool may_lend(const Measurement& candidate, const Judge& judge) {
  const bool is_sound = candidate.status == Status::ok || candidate.status == Status::pruned;
  if (!is_sound || !candidate.timing || !candidate.plan->any_size) return false;
  Measurement presumed = candidate;
  presumed.error = candidate.error.value_or(0);  // a pruned one is yet to be verified
  return judge.breaches_of(presumed).none();
}

/// Of one provider's candidates, which are sorted by time.
std::vector<std::size_t> spread_of(Testbed& testbed, const Problem& problem, const std::vector<Measurement>& candidates,
                                   const std::vector<std::size_t>& own, Effort effort) {
  const std::vector<Problem> sizes = sizes_around(problem);
  std::vector<std::size_t> estimated;
  std::vector<std::vector<double>> times_us;
  for (const std::size_t i : own) {
    std::vector<double> factors;
    Measurement ignored;
    attempt(ignored, [&] { factors = testbed.scalings(id_of(candidates[i]), sizes); });
    const bool has_estimate = std::ranges::any_of(factors, [](double factor) { return factor > 0; });
    if (!has_estimate && estimated.empty()) return {i};
    if (!has_estimate) continue;
    // Where it does not suit the size, it is as good as useless.
    for (double& factor : factors) factor = candidates[i].time_us() * (factor > 0 ? factor : 100);
    estimated.push_back(i);
    times_us.push_back(std::move(factors));
  }
  auto chosen = choose_spread(times_us, std::array<std::size_t, 3>{3, 6, 10}.at(static_cast<std::size_t>(effort)));
  for (std::size_t& place : chosen) place = estimated[place];
  return chosen;
}

}  // namespace

std::optional<Problem> second_size_of(const Problem& problem) {
  const Problem other = resized_by(problem, [](std::int64_t size, std::int64_t least, std::size_t axis) {
    // The width differs from the height, so that a kernel which mixes them up shows.
    const std::int64_t odd = (std::max({size * 3 / 4, least, std::int64_t{3}}) | 1) + (axis == 2 ? 2 : 0);
    return odd == size ? odd + 4 : odd;
  });
  return find_defect(other) ? std::nullopt : std::optional(other);
}

std::vector<Problem> sizes_to_verify(const Problem& problem) {
  const auto odd = second_size_of(problem);
  if (!odd) return {};
  std::vector<Problem> sizes{*odd};
  for (const Tensor image : {Tensor::y, Tensor::x}) {
    const auto is_aligned = [&](const Problem& own) { return shape_of(own, image).extent.back() % kWidestPiece == 0; };
    if (is_aligned(problem) || std::ranges::any_of(sizes, is_aligned)) continue;
    Problem other = *odd;
    const std::int64_t unit = problem.prologue.upsampled.back() ? 2 : 1;
    const std::int64_t period = kWidestPiece * unit * std::min<std::int64_t>(problem.w.stride, 8);
    other.w.size = round_up(other.w.size, period);
    for (std::int64_t tried = 0; tried < period && !is_aligned(other); tried += unit) other.w.size += unit;
    if (is_aligned(other) && !find_defect(other)) sizes.push_back(other);
  }
  return sizes;
}

std::vector<Problem> sizes_around(const Problem& problem) {
  const auto rank = std::ranges::count_if(problem.axes(), [](const Axis& axis) { return axis.size > 1; });
  std::vector<Problem> sizes;
  for (const double ratio : kPixelRatios) {
    const double factor = std::pow(ratio, 1 / static_cast<double>(rank == 0 ? 2 : rank));
    const Problem other = resized_by(problem, [&](std::int64_t size, std::int64_t least, std::size_t axis) {
      // Rounding each axis another way gives a small image more distinct sizes.
      return std::max(static_cast<std::int64_t>(static_cast<double>(size) * factor + (axis == 2 ? 0.75 : 0.25)), least);
    });
    if (!find_defect(other) && other != problem) sizes.push_back(other);
  }
  return sizes;
}

std::vector<std::size_t> choose_spread(std::span<const std::vector<double>> times_us, std::size_t most) {
  std::vector<std::size_t> chosen{0};
  std::vector<double> best_us = times_us.front();
  const auto gain_of = [&](const std::vector<double>& own_us) {
    double sum = 0;
    for (std::size_t i = 0; i < own_us.size(); ++i) sum += std::log(std::max(best_us[i] / own_us[i], 1.0));
    return std::exp(sum / static_cast<double>(own_us.size()));
  };
  while (chosen.size() < most) {
    const auto next = std::ranges::max_element(times_us, {}, gain_of);
    if (gain_of(*next) < kLeastGain) break;
    chosen.push_back(static_cast<std::size_t>(next - times_us.begin()));
    std::ranges::transform(best_us, *next, best_us.begin(), [](double a, double b) { return std::min(a, b); });
  }
  return chosen;
}

std::vector<std::size_t> choose_lenders(Testbed& testbed, const Problem& problem, std::vector<Measurement>& candidates,
                                        const SearchOptions& options) {
  const Judge judge(options.criteria);
  std::vector<std::size_t> by_time(candidates.size());
  std::iota(by_time.begin(), by_time.end(), 0);
  std::erase_if(by_time, [&](std::size_t i) { return !may_lend(candidates[i], judge); });
  std::ranges::stable_sort(by_time, {}, [&](std::size_t i) { return candidates[i].time_us(); });

  std::map<std::string, std::vector<std::size_t>> by_provider;
  for (const std::size_t i : by_time) {
    const Measurement& candidate = candidates[i];
    // cuDNN's plans take milliseconds to make, so one is lent only where it is the fastest.
    const double reach = is_vendor(options.providers, candidate.provider) ? 1
                         : by_provider.contains(candidate.provider)       ? kFarthestCandidate
                                                                          : kFarthestProvider;
    if (candidate.time_us() <= reach * candidates[by_time.front()].time_us())
      by_provider[candidate.provider].push_back(i);
  }
  std::vector<std::size_t> lenders;
  for (const auto& [provider, own] : by_provider)
    std::ranges::copy(spread_of(testbed, problem, candidates, own, options.effort), std::back_inserter(lenders));
  for (const std::size_t i : lenders) {
    if (candidates[i].status == Status::pruned) attempt(candidates[i], [&] { verify(testbed, candidates[i]); });
  }
  return lenders;
}

void verify_lenders(Testbed& testbed, const Problem& problem, std::vector<Measurement>& candidates,
                    std::span<const std::size_t> lenders, L2Mode l2) {
  std::set<std::size_t> passing(lenders.begin(), lenders.end());
  std::erase_if(passing,
                [&](std::size_t i) { return !candidates[i].is_ok_finalist() || !candidates[i].plan->any_size; });
  const std::vector<Problem> others = sizes_to_verify(problem);
  for (const Problem& other : others) {
    bool is_loaded = false;
    std::erase_if(passing, [&](std::size_t i) {
      Measurement there{.provider = candidates[i].provider, .config = candidates[i].config};
      attempt(there, [&] {
        if (!is_loaded) testbed.load(other, l2);
        is_loaded = true;
        testbed.probe_us(id_of(there), 0);  // which notices a hang at once
        verify(testbed, there);
      });
      if (there.status == Status::ok) return false;
      const bool has_declined = there.status == Status::unsupported || there.status == Status::over_limit;
      add_plan_note(*candidates[i].plan, fmt::format("{}{} at {}", has_declined ? "not lent: " : kFailedElsewhereNote,
                                                     name_of(there.status), size_text(other)));
      return true;
    });
  }
  if (others.empty()) return;
  for (const std::size_t i : passing) candidates[i].second_size = size_text(others.front());
}

}  // namespace convtune
