#include "tuner/search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "tuner/finals.hpp"
#include "tuner/lending.hpp"
#include "tuner/screening.hpp"
#include "tuner/sustained.hpp"
#include "tuner/trial.hpp"

namespace convtune {
namespace {

constexpr double kScreenSampleUs = 300;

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
  if (!options.configs.empty()) return;
  for (const auto& provider : options.providers) {
    if (options.skips_excluded && options.criteria.limits.denied.contains(provider.name)) continue;
    Measurement ignored;  // the problem's own search meets the same failure, and records it
    attempt(ignored, [&] { testbed.anticipate(provider.name, problem, options.effort); });
  }
}

LayerResult search(Testbed& testbed, const Layer& layer, const Environment& environment, const SearchOptions& options) {
  LayerResult result{
      .layer = layer, .environment = environment, .l2 = options.l2, .objective = options.criteria.objective};
  const LoadedProblem loaded = testbed.load(layer.problem, options.l2);
  result.ceilings = loaded.ceilings;
  const int launches = launches_for(limit_us(layer.problem, loaded.ceilings).value_or(kScreenSampleUs), kScreenSampleUs,
                                    loaded.operand_sets);
  result.candidates = screen_candidates(testbed, options, launches);
  const Judge judge(options.criteria);
  const bool has_time = !ran_out_of_time(result.candidates);
  std::vector<std::size_t> lenders;
  if (has_time) lenders = choose_lenders(testbed, layer.problem, result.candidates, options);
  run_finals(testbed, result.candidates, lenders, loaded.operand_sets, has_time ? options.effort : Effort::quick,
             judge);
  judge.award_roles(result.candidates, options.providers);
  while (options.sustained_s && !sustain_leaders(testbed, result.candidates,
                                                 judge.final_launches(result.candidates, loaded.operand_sets), options))
    judge.award_roles(result.candidates, options.providers);
  for (std::size_t i = 0; has_time && i < result.candidates.size(); ++i) {
    // What stays of a wider search is measured anew, and would otherwise lose its second size.
    const Measurement& candidate = result.candidates[i];
    if (candidate.roles.contains(Role::winner) || std::ranges::count(options.precedent.lasting, id_of(candidate)) > 0)
      lenders.push_back(i);
  }
  verify_lenders(testbed, layer.problem, result.candidates, lenders, options.l2);
  return result;
}

std::optional<std::string> find_failure(const LayerResult& result, const SearchOptions& options) {
  const Limits& limits = options.criteria.limits;
  if (find_role(result.candidates, Role::winner) == nullptr)
    return limits_in_force(limits).any() ? "no candidate is valid within the limits" : "no candidate is valid";
  const auto is_valid = [&](const Measurement& m) { return is_timed_ok(m) && allows(limits, m); };
  if (!options.configs.empty() && !std::ranges::all_of(result.candidates, is_valid))
    return "not every --config is valid";
  return std::nullopt;
}

}  // namespace convtune
