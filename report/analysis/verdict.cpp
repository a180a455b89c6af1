#include "report/analysis/verdict.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "report/analysis/algorithm.hpp"
#include "report/figures.hpp"
#include "report/labels.hpp"

namespace convtune {
namespace {

void add_layer_time(ChoiceTotal& total, const LayerResult& result, double time_us) {
  total.add(result, time_us, winner_of(result)->cost_us(result.objective));
}

/// Of the fastest verified finalist that a limit excludes; infinite if there is none.
double best_excluded_us(const LayerResult& result) {
  double best_us = std::numeric_limits<double>::infinity();
  for (const Measurement& m : result.candidates) {
    if (m.status == Status::over_limit && m.stage == Stage::final && m.verified)
      best_us = std::min(best_us, m.cost_us(result.objective));
  }
  return best_us;
}

bool needs_no_overlap(const Measurement& m) { return is_timed_ok(m) && !(m.plan && m.plan->dependent_launch); }

bool is_good_enough(const ChoiceTotal& total) { return total.ratio() <= 1 + kGoodEnoughWithin; }

std::string verdict_headline(const ModelTotals& totals, std::size_t layers) {
  if (totals.solved == 0) return "No layer has a valid candidate.";
  const auto baseline = totals.baseline();
  if (!baseline) {
    return fmt::format("The convolutions take {}{}.", typeset_time(totals.by_role.at(Role::winner).time_us),
                       totals.solved < layers ? fmt::format(" on {} of {} layers", totals.solved, layers) : "");
  }
  const ChoiceTotal& untuned = totals.by_role.at(*baseline);
  const std::string scope =
      untuned.layers == layers
          ? ""
          : fmt::format(" on the {} of {} layers where it has a valid choice", untuned.layers, layers);
  if (is_good_enough(untuned)) {
    const bool is_heuristic = *baseline == Role::heuristic || *baseline == Role::get_v7;
    return fmt::format("{} is already good enough{}.", is_heuristic ? "cuDNN's heuristic" : "cuDNN", scope);
  }
  return fmt::format("Tuning cuts convolution time by {}, from {} to {}{}.", format_share(1 - 1 / untuned.ratio()),
                     typeset_time(untuned.time_us), typeset_time(untuned.winners_us),
                     scope.empty() ? "" : ", against cuDNN" + scope);
}

std::string baseline_finding(const ModelTotals& totals, const LayerRefs& layers) {
  const auto baseline = totals.baseline();
  if (!baseline) return "These results hold no valid time from cuDNN, so there is no gain over it to state.";
  const ChoiceTotal& untuned = totals.by_role.at(*baseline);
  if (is_good_enough(untuned)) {
    return fmt::format("{} takes {}, and the fastest candidates found take {}: tuning would save {}.",
                       title_of(*baseline), typeset_time(untuned.time_us), typeset_time(untuned.winners_us),
                       format_share(std::max(0.0, 1 - 1 / untuned.ratio())));
  }
  std::string text = fmt::format("The starting point is {}.", description_of(*baseline));
  const auto best = totals.by_role.find(Role::cudnn_best);
  if (best == totals.by_role.end()) return text;
  for (const auto& [role, way] : {std::pair(Role::find, "cuDNN's own Find"),
                                  std::pair(Role::cudnn_best, "Choosing better among cuDNN's own plans")}) {
    const auto found = totals.by_role.find(role);
    if (found != totals.by_role.end() && is_good_enough(found->second) && found->second.layers == totals.solved)
      return fmt::format("{} {} is enough: that gives {}.", text, way, typeset_time(found->second.time_us));
  }
  const auto won = std::ranges::count_if(layers, [](const LayerResult* result) {
    return winner_of(*result) != nullptr && algorithm_of(*winner_of(*result)) == Algorithm::ours;
  });
  return fmt::format("{} cuDNN's best plans take {} as long as our choice, and convtune's own kernels win {} of {}.",
                     text, typeset_ratio(best->second.ratio()), won, count_of(totals.solved, "layer"));
}

/// About the solved layers that the baseline has no valid time for.
std::string shortfall_finding(Role baseline, const ModelTotals& totals, const LayerRefs& layers) {
  std::string causes;
  for (const auto& cause :
       {std::pair(Status::wrong, "gives a wrong result"), std::pair(Status::over_limit, "is over a limit")}) {
    const auto count = std::ranges::count_if(layers, [&](const LayerResult* result) {
      const Measurement* chosen = find_role(result->candidates, baseline);
      return chosen != nullptr && chosen->status == cause.first && winner_of(*result) != nullptr;
    });
    if (count > 0) causes += fmt::format(", and {} on {} of them", cause.second, count);
  }
  const ChoiceTotal& untuned = totals.by_role.at(baseline);
  return fmt::format("{} has no valid time on {}{}. Our choice takes {} there, and {} on all layers.",
                     title_of(baseline), count_of(totals.solved - untuned.layers, "layer"), causes,
                     typeset_time(totals.by_role.at(Role::winner).time_us - untuned.winners_us),
                     typeset_time(totals.by_role.at(Role::winner).time_us));
}

/// Nothing if it wins no layer.
std::optional<std::string> relaid_finding(const LayerRefs& layers) {
  const auto won = std::ranges::count_if(layers, [](const LayerResult* result) {
    return winner_of(*result) != nullptr && winner_of(*result)->provider == kRelaidCudnn;
  });
  if (won == 0) return std::nullopt;
  return fmt::format(
      "On {} the winner is cuDNN on NHWC copies of the operands, which counts neither as cuDNN's best nor as "
      "convtune's own kernels.",
      count_of(won, "layer"));
}

std::string limits_finding(const ModelTotals& totals) {
  const ChoiceTotal& unlimited = totals.without_limits;
  const double cost_us = unlimited.winners_us - unlimited.time_us;
  return fmt::format(
      "The run's limits exclude a faster candidate on {}. They cost {}: without them our choice would take {}.",
      count_of(unlimited.layers, "layer"), typeset_time(cost_us),
      typeset_time(totals.by_role.at(Role::winner).time_us - cost_us));
}

/// Needs two solved layers.
std::string concentration_finding(const LayerRefs& layers, double total_us) {
  std::vector<std::pair<double, const LayerResult*>> times;
  for (const LayerResult* result : layers) {
    if (const Measurement* winner = winner_of(*result))
      times.emplace_back(static_cast<double>(result->layer.count) * winner->cost_us(result->objective), result);
  }
  std::ranges::sort(times, std::greater{});
  std::size_t heavy = 0;
  double heavy_us = 0;
  while (heavy < times.size() && heavy_us < total_us / 2) heavy_us += times[heavy++].first;
  const std::string heaviest =
      fmt::format("The heaviest layer, {}, takes {} of the tuned time", LayerLabels(layers).of(times[0].second->layer),
                  format_share(times[0].first / total_us));
  if (heavy == 1) return heaviest + '.';
  return fmt::format("{}; the {} heaviest of {} take {}.", heaviest, heavy, times.size(),
                     format_share(heavy_us / total_us));
}

/// Unnamed layers do not count: a model may well run one convolution at several sizes.
bool has_several_sizes_or_steps(const LayerRefs& layers) {
  std::map<std::pair<std::string, Problem>, Problem> first;
  return std::ranges::any_of(layers, [&](const LayerResult* result) {
    if (!is_named(result->layer)) return false;
    const Problem problem = with_batch(result->layer.problem, 1);
    Problem key = layer_key(without_steps(problem));
    key.constant_filter = false;
    return first.try_emplace({result->layer.name, key}, problem).first->second != problem;
  });
}

std::vector<std::string> verdict_caveats(const ModelTotals& totals, const LayerRefs& layers) {
  std::vector<std::string> caveats;
  if (totals.solved == 0) return caveats;
  if (totals.solved < layers.size()) {
    caveats.push_back(
        fmt::format("The totals leave out {} with no winner.", count_of(layers.size() - totals.solved, "layer")));
  }
  if (has_several_sizes_or_steps(layers)) {
    caveats.emplace_back(
        "Some layers were measured at several image sizes or with different steps. The totals add them all up.");
  }
  if (is_cpu(layers.front()->environment)) {
    caveats.emplace_back(
        "This ran on the CPU, in plain loops. It shows the pipeline, and says nothing of a GPU's speed.");
  }
  if (layers.front()->objective == Objective::eager) {
    caveats.emplace_back(
        "This was tuned for eager launches, so these totals and the table of layers count the longer of device and "
        "host time. The plots and the advice use device time.");
  }
  if (const ChoiceTotal& plain = totals.without_overlap; plain.layers > 0 && plain.ratio() > 1.005) {
    caveats.push_back(fmt::format(
        "Some winners start while the kernel before them is still running, which that kernel must allow. Without "
        "this dependent launch, our choice takes {} longer.",
        format_share(plain.ratio() - 1)));
  }
  caveats.push_back(
      fmt::format("Each layer was timed alone with a {} L2 cache, and is weighted by its count. The rest of the model "
                  "is not counted.",
                  name_of(layers.front()->l2)));
  return caveats;
}

/// Whether two layers differ only in what `forget` resets.
bool has_alternatives(const LayerRefs& layers, const std::function<void(Layer&)>& forget) {
  std::map<std::pair<std::string, Problem>, Problem> first;
  return std::ranges::any_of(layers, [&](const LayerResult* result) {
    Layer rest = result->layer;
    if (!is_named(rest)) rest.name.clear();
    forget(rest);
    return first.try_emplace({rest.name, rest.problem}, result->layer.problem).first->second != result->layer.problem;
  });
}

}  // namespace

void ChoiceTotal::add(const LayerResult& result, double own_us, double winner_us) {
  const auto count = static_cast<double>(result.layer.count);
  time_us += count * own_us;
  winners_us += count * winner_us;
  ++layers;
  if (own_us / winner_us > worst_ratio) {
    worst_ratio = own_us / winner_us;
    worst = &result;
  }
}

std::optional<Role> ModelTotals::baseline() const {
  for (const Role role : {Role::heuristic, Role::get_v7, Role::find, Role::cudnn_best}) {
    if (by_role.contains(role)) return role;
  }
  return std::nullopt;
}

ModelTotals total_up(const LayerRefs& layers) {
  ModelTotals totals;
  for (const LayerResult* result : layers) {
    if (winner_of(*result) == nullptr) continue;
    ++totals.solved;
    for (const Role role : kRoles) {
      if (const Measurement* choice = choice_of(*result, role))
        add_layer_time(totals.by_role[role], *result, choice->cost_us(result->objective));
    }
    if (const Measurement* relaid = relaid_cudnn_of(*result))
      add_layer_time(totals.relaid_cudnn, *result, relaid->cost_us(result->objective));
    if (const auto limit = limit_us(result->layer.problem, result->ceilings))
      add_layer_time(totals.limit, *result, *limit);
    if (const Measurement* plain =
            fastest_finalist(result->candidates, Role::winner, needs_no_overlap, result->objective))
      add_layer_time(totals.without_overlap, *result, plain->cost_us(result->objective));
    if (const double excluded_us = best_excluded_us(*result);
        kWidestTie * excluded_us < winner_of(*result)->cost_us(result->objective))
      add_layer_time(totals.without_limits, *result, excluded_us);
  }
  return totals;
}

ModelVerdict judge_model(const LayerRefs& layers) {
  const ModelTotals totals = total_up(layers);
  ModelVerdict verdict{.totals = totals,
                       .headline = verdict_headline(totals, layers.size()),
                       .caveats = verdict_caveats(totals, layers)};
  verdict.findings.push_back(totals.solved > 0 ? baseline_finding(totals, layers)
                                               : "Open a layer below for the reason that each candidate was rejected.");
  if (const auto baseline = totals.baseline(); baseline && totals.by_role.at(*baseline).layers < totals.solved)
    verdict.findings.push_back(shortfall_finding(*baseline, totals, layers));
  if (auto finding = relaid_finding(layers)) verdict.findings.push_back(std::move(*finding));
  if (totals.without_limits.layers > 0) verdict.findings.push_back(limits_finding(totals));
  if (totals.solved > 1)
    verdict.findings.push_back(concentration_finding(layers, totals.by_role.at(Role::winner).time_us));
  return verdict;
}

std::vector<ModelVariant> split_by_variant(const LayerRefs& layers) {
  const bool by_format = has_alternatives(layers, [](Layer& layer) { layer.problem = without_format(layer.problem); });
  const bool by_batch = has_alternatives(layers, [](Layer& layer) { layer.problem.n = 1; });
  if (!by_format && !by_batch) return {};
  std::map<std::pair<std::int64_t, std::string>, LayerRefs> groups;
  for (const LayerResult* result : layers) {
    const Problem& problem = result->layer.problem;
    groups[{by_batch ? problem.n : 0, by_format ? format_name(problem) : ""}].push_back(result);
  }
  if (groups.size() == 1) return {};  // 8-bit layers that differ only in their scales
  std::vector<ModelVariant> variants;
  for (auto& [key, group] : groups) {
    const auto& [batch, format] = key;
    variants.push_back(
        {by_batch ? fmt::format("batch {}{}{}", batch, by_format ? ", " : "", format) : format, std::move(group)});
  }
  return variants;
}

}  // namespace convtune
