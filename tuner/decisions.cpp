#include "tuner/decisions.hpp"

#include <algorithm>
#include <limits>

namespace convtune {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();

// One run alone also pays for starting a graph, and is a single sample.
constexpr double kGiveUpFactor = 2.5;
constexpr double kGiveUpSlackUs = 25;
// Screening times are within a few percent of final ones, and further apart on long kernels that heat the card.
constexpr double kVerifyFactor = 1.15;
constexpr double kNearTieFactor = 1.05;
constexpr double kVerySlowFactor = 30;
// Anything shorter costs little to measure in full.
constexpr double kCostlyRunUs = 10'000;
constexpr double kLoserFactor = 10;
// A provider's best is worth knowing however far behind it is, but not at the minute that its finals would take.
constexpr double kIntolerableRunUs = 100'000;

bool is_same_kind(const Measurement& a, const Measurement& b) {
  const auto kind = [](const PlanInfo& plan) {
    return std::tuple(plan.numerics, plan.deterministic, plan.dependent_launch, plan.workspace_bytes == 0);
  };
  return a.provider == b.provider && a.plan && b.plan && kind(*a.plan) == kind(*b.plan);
}

double best_of_kind_us(Measurements all, const Measurement& candidate) {
  return best_among_us(all, [&](const Measurement& other) { return is_same_kind(other, candidate); });
}

}  // namespace

bool is_vendor(std::span<const ProviderInfo> providers, std::string_view name) {
  return std::ranges::any_of(providers,
                             [&](const ProviderInfo& provider) { return provider.vendor && provider.name == name; });
}

bool is_yardstick(std::span<const ProviderInfo> providers, std::string_view name) {
  const auto provider = std::ranges::find(providers, name, &ProviderInfo::name);
  return provider != providers.end() && is_yardstick(*provider);
}

bool is_costly_loser(double time_us, double best_us) {
  return time_us > std::max(kCostlyRunUs, kLoserFactor * best_us);
}

bool is_past_hope(Measurements all, std::string_view provider, double best_us) {
  int losers = 0;
  double spent_us = 0;
  for (const Measurement& candidate : all) {
    if (candidate.provider != provider || !candidate.timing) continue;
    if (candidate.status != Status::pruned || !is_costly_loser(candidate.time_us(), best_us)) return false;
    ++losers;
    spent_us += candidate.time_us();
  }
  return losers >= 2 || spent_us > std::max(kIntolerableRunUs, kVerySlowFactor * best_us);
}

double give_up_us(Measurements all, const Measurement& candidate) {
  if (!candidate.roles.empty()) return kNever;
  const double very_slow_us = kLoserFactor * best_time_us(all);
  const double providers_best = best_time_us(all, candidate.provider);
  if (providers_best == kNever) return std::max(kIntolerableRunUs, very_slow_us);
  const double best_of_kind = best_of_kind_us(all, candidate);
  if (best_of_kind == kNever) return std::max({kCostlyRunUs, very_slow_us, kGiveUpFactor * providers_best});
  // To be worth measuring it must come near its provider's best, or else clearly improve on its own kind.
  return std::min(kGiveUpFactor * best_of_kind,
                  std::max(kGiveUpFactor * providers_best, best_of_kind / kVerifyFactor)) +
         kGiveUpSlackUs;
}

bool deserves_verifying(Measurements all, const Measurement& candidate) {
  return !candidate.roles.empty() || candidate.time_us() < best_of_kind_us(all, candidate) ||
         candidate.time_us() <= kVerifyFactor * best_time_us(all, candidate.provider);
}

std::vector<std::size_t> choose_finalists(Measurements all, Effort effort) {
  std::vector<std::size_t> by_time;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].status == Status::ok) by_time.push_back(i);
  }
  std::ranges::stable_sort(by_time, {}, [&](std::size_t i) { return all[i].time_us(); });

  const int most_near_ties = std::array{1, 4, 8}.at(static_cast<std::size_t>(effort));
  std::map<std::string, int> places;
  std::vector<std::size_t> finalists;
  for (const std::size_t i : by_time) {
    const Measurement& candidate = all[i];
    const int place = places[candidate.provider]++;
    const double tie_factor = candidate.timing->samples == 1 ? kVerifyFactor : kNearTieFactor;
    const bool is_contender =
        place < most_near_ties && candidate.time_us() <= tie_factor * best_time_us(all, candidate.provider);
    const bool leads_its_kind =
        std::ranges::none_of(finalists, [&](std::size_t j) { return is_same_kind(all[j], candidate); }) &&
        candidate.time_us() <= kVerySlowFactor * best_time_us(all) &&
        !is_costly_loser(candidate.time_us(), best_time_us(all));
    if (place == 0 || is_contender || leads_its_kind || !candidate.roles.empty()) finalists.push_back(i);
  }
  return finalists;
}

int turns_for(double time_us, double best_us, int launches, Effort effort) {
  const int most = std::array{2, 5, 9}.at(static_cast<std::size_t>(effort));
  if (time_us <= 1.3 * best_us) return most;
  const double allowed_us = 6000.0 * most;
  return static_cast<int>(
      std::clamp<double>(allowed_us / (time_us * launches * kSamplesPerTurn), time_us <= 2 * best_us ? 2 : 1, most));
}

bool was_cut_short(Measurements all, const ProviderInfo& provider) {
  const bool has_none = best_time_us(all, provider.name) == kNever;
  return std::ranges::any_of(all, [&](const Measurement& candidate) {
    if (candidate.provider != provider.name) return false;
    // cuDNN always has a plan that needs no workspace, so if none fitted, something else held the memory.
    if (candidate.status == Status::over_limit) return has_none && is_yardstick(provider);
    return (candidate.status == Status::crashed || candidate.status == Status::timeout) &&
           (has_none || candidate.config.empty());
  });
}

}  // namespace convtune
