#include "report/analysis/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/analysis/change.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

constexpr double kAtLimitShare = 0.8;

/// The layers that have something in common, and how much of it each has.
struct WeighedLayers {
  std::vector<std::size_t> layers;  ///< the weightiest first
  double weight = 0;

  std::string count() const { return count_of(layers.size(), "layer"); }
};

/// `weight_of` gives one call's weight, and 0 for a layer that does not belong.
WeighedLayers weigh_layers(const LayerRefs& layers, const std::function<double(const LayerResult&)>& weight_of) {
  std::multimap<double, std::size_t, std::greater<>> by_weight;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (const double weight = weight_of(*layers[i]); weight > 0)
      by_weight.emplace(weight * static_cast<double>(layers[i]->layer.count), i);
  }
  WeighedLayers found;
  for (const auto& [weight, index] : by_weight) {
    found.layers.push_back(index);
    found.weight += weight;
  }
  return found;
}

double tuned_us(const LayerResult& result) { return winner_of(result) ? winner_of(result)->time_us() : 0; }

Advice unsolved_advice(const LayerRefs& layers, std::string_view why, const char* text) {
  const auto found = weigh_layers(layers, [&](const LayerResult& result) { return why_no_winner(result) == why; });
  return {Advice::Kind::warning, fmt::format("{} for {}", why, found.count()), text, found.layers};
}

Advice wrong_choice_advice(const LayerRefs& layers) {
  const auto found = weigh_layers(layers, [](const LayerResult& result) {
    return std::ranges::count_if(result.candidates,
                                 [](const Measurement& m) { return m.status == Status::wrong && !m.roles.empty(); });
  });
  return {Advice::Kind::warning, fmt::format("cuDNN chooses a plan that failed verification on {}", found.count()),
          "Get_v7, Find or the graph heuristic picks a plan whose output did not match the reference within its bound. "
          "Run the tuned choice there.",
          found.layers};
}

Advice poor_choice_advice(const LayerRefs& layers, Role role) {
  double worst = 0;
  const auto found = weigh_layers(layers, [&](const LayerResult& result) {
    const Measurement* chosen = timed_role(result, role);
    const Measurement* best = timed_role(result, Role::cudnn_best);
    if (!chosen || !best || !is_clearly_faster(*best->timing, *chosen->timing, 1)) return 0.0;
    worst = std::max(worst, chosen->time_us() / best->time_us());
    return chosen->time_us() - best->time_us();
  });
  return {Advice::Kind::gain, fmt::format("{} picks a slow plan on {}", title_of(role), found.count()),
          fmt::format("Its choice takes over twice as long as cuDNN's own best, and up to {} as long. If your program "
                      "relies on it, pinning the better plan saves {} without leaving cuDNN.",
                      typeset_ratio(worst), typeset_time(found.weight)),
          found.layers};
}

Advice host_bound_advice(const LayerRefs& layers) {
  const auto found = weigh_layers(layers, [](const LayerResult& result) {
    const Measurement* winner = winner_of(result);
    return winner && !is_cpu(result.environment) ? winner->host_us.value_or(0) - winner->time_us() : 0;
  });
  return {Advice::Kind::note, fmt::format("Launching takes longer than running on {}", found.count()),
          fmt::format("The CPU needs {} more to enqueue the winner than the GPU needs to run it, over all calls. The "
                      "times here come from a CUDA graph; without one, the GPU may wait.",
                      typeset_time(found.weight)),
          found.layers};
}

/// The limit binds neither algorithms that do less arithmetic, nor operands that are in the L2 already.
double time_if_at_limit_us(const LayerResult& result) {
  const Measurement* winner = winner_of(result);
  const auto limit = limit_us(result.layer.problem, result.ceilings);
  if (!winner || !limit || result.l2 == L2Mode::warm || is_cpu(result.environment)) return 0;
  const Numerics numerics = winner->plan ? winner->plan->numerics : Numerics::direct;
  const bool is_bound =
      numerics != Numerics::winograd && numerics != Numerics::fft && !winner->config.starts_with("folded ");
  return is_bound && *limit >= kAtLimitShare * winner->time_us() ? winner->time_us() : 0;
}

Advice at_limit_advice(const LayerRefs& layers) {
  const auto found = weigh_layers(layers, time_if_at_limit_us);
  return {
      Advice::Kind::note,
      fmt::format("{} {} already at the limit", found.count(), found.layers.size() == 1 ? "is" : "are"),
      fmt::format("The winner reaches {} or more of this GPU's measured ceiling, so a better direct kernel has little "
                  "to gain. That covers {} of the tuned time.",
                  format_share(kAtLimitShare), format_share(found.weight / weigh_layers(layers, tuned_us).weight)),
      found.layers};
}

}  // namespace

std::vector<Advice> advise(const LayerRefs& layers) {
  std::vector<Advice> advice{
      unsolved_advice(layers, kNoValidCandidate,
                      "No candidate ran, matched the reference and kept to the limits, or none was tried. Open a layer "
                      "for the reasons."),
      unsolved_advice(layers, kNoTime,
                      "The run ended before these were measured. With a cache, the same command goes on with them."),
      wrong_choice_advice(layers)};
  for (const auto adviser : {advise_on_formats, advise_on_cliffs})
    std::ranges::move(adviser(layers), std::back_inserter(advice));
  for (const Role role : {Role::heuristic, Role::find, Role::get_v7})
    advice.push_back(poor_choice_advice(layers, role));
  advice.push_back(host_bound_advice(layers));
  advice.push_back(at_limit_advice(layers));
  std::erase_if(advice, [](const Advice& piece) { return piece.layers.empty(); });
  std::ranges::stable_sort(advice, {}, &Advice::kind);
  return advice;
}

}  // namespace convtune
