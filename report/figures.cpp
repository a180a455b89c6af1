#include "report/figures.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/problem_text.hpp"

namespace convtune {

const Measurement* timed_role(const LayerResult& result, Role role) {
  const Measurement* holder = find_role(result.candidates, role);
  return holder && is_timed_ok(*holder) ? holder : nullptr;
}

const Measurement* winner_of(const LayerResult& result) {
  if (const Measurement* winner = timed_role(result, Role::winner)) return winner;
  return fastest_finalist(result.candidates, Role::winner, is_timed_ok);
}

const Measurement* relaid_cudnn_of(const LayerResult& result) {
  const auto is_relaid = [](const Measurement& m) { return m.provider == kRelaidCudnn && is_timed_ok(m); };
  return fastest_finalist(result.candidates, Role::cudnn_best, is_relaid, result.objective);
}

std::string_view why_no_winner(const LayerResult& result) {
  if (winner_of(result) != nullptr) return "";
  return ran_out_of_time(result.candidates) ? kNoTime : kNoValidCandidate;
}

std::vector<std::string> notes_of(const Measurement& candidate) {
  const PlanInfo plan = candidate.plan.value_or(PlanInfo{});
  std::vector<std::string> notes;
  for (std::string_view note : split(plan.notes, ';')) {
    note.remove_prefix(std::min(note.find_first_not_of(' '), note.size()));
    if (!note.empty()) notes.emplace_back(note);
  }
  const auto lacks = [&](std::string_view word) { return plan.notes.find(word) == std::string::npos; };
  if (!plan.deterministic && lacks("determin")) notes.emplace_back("not deterministic");
  if (plan.dependent_launch && lacks("dependent launch")) notes.emplace_back("dependent launch");
  if (candidate.verified == Coverage::sampled) notes.emplace_back("verified on a sample");
  return notes;
}

bool is_notable(const Measurement& candidate) {
  return candidate.status == Status::wrong || candidate.status == Status::crashed ||
         candidate.status == Status::timeout || candidate.config.empty() || !candidate.roles.empty() ||
         candidate.stage == Stage::final;
}

const Measurement* choice_of(const LayerResult& result, Role role) {
  return role == Role::winner ? winner_of(result) : timed_role(result, role);
}

std::string_view title_of(Role role) {
  constexpr std::array titles{"Get_v7", "Find", "Graph heuristic", "cuDNN's best", "Our choice"};
  return titles.at(static_cast<std::size_t>(role));
}

std::string_view description_of(Role role) {
  constexpr std::array descriptions{"the first suggestion of cuDNN's legacy API",
                                    "the pick of cuDNN's own timed search", "the first suggestion of cuDNN's graph API",
                                    "the fastest verified cuDNN plan",
                                    "the fastest verified candidate allowed, or one that ties with it"};
  return descriptions.at(static_cast<std::size_t>(role));
}

bool is_named(const Layer& layer) { return !layer.name.empty() && layer.name != to_text(layer.problem); }

std::string label_of(const Layer& layer) { return layer.name.empty() ? to_text(layer.problem) : layer.name; }

RateUnit rate_unit(const Environment& environment) {
  return is_cpu(environment) ? RateUnit{"GFLOP/s", 1e3} : RateUnit{"TFLOP/s", 1};
}

std::string format_time(double time_us) {
  if (time_us >= 999.5e3) return format_figure(time_us / 1e6) + " s";
  if (time_us >= 999.5) return format_figure(time_us / 1e3) + " ms";
  return format_figure(time_us) + " us";
}

std::string typeset_time(double time_us) {
  std::string text = format_time(time_us);
  if (text.ends_with("us")) text.replace(text.size() - 2, 1, "µ");
  return text.replace(text.find(' '), 1, "\u00A0");
}

std::string typeset_ratio(double ratio) {
  std::string text = format_ratio(ratio);
  return text.replace(text.size() - 1, 1, "×");
}

std::string format_share(double share) {
  return fmt::format("{:.{}f}%", 100 * share, std::abs(share) < 0.0995 ? 1 : 0);
}

std::string format_name(const Problem& problem) {
  const std::string name = fmt::format("{} {}", name_of(problem.dtype), name_of(problem.layout));
  return problem.output_dtype ? fmt::format("{} out:{}", name, name_of(*problem.output_dtype)) : name;
}

Problem without_format(Problem problem) {
  Epilogue& epilogue = problem.epilogue;
  if (has_eight_bits(problem.dtype)) epilogue.tensor_scale = epilogue.scale = epilogue.output_scale = false;
  problem.dtype = {};
  problem.layout = {};
  problem.output_dtype.reset();
  return problem;
}

}  // namespace convtune
