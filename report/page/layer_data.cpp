#include "report/page/layer_data.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <fmt/ranges.h>
#include "core/json.hpp"
#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "report/analysis/algorithm.hpp"
#include "report/analysis/reproduce.hpp"
#include "report/analysis/verdict.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

/// Configurations and reasons recur from layer to layer, so each is written once and referred to by number.
class SharedTexts {
 public:
  std::size_t number_of(std::string_view text) {
    const auto [place, is_new] = numbers_.try_emplace(std::string(text), texts_.size());
    if (is_new) texts_.push_back(printable(text));
    return place->second;
  }

  const std::vector<std::string>& texts() const { return texts_; }

 private:
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<std::string> texts_;
};

Json rounded_time(std::optional<double> time_us) { return time_us ? Json(std::round(*time_us * 1e3) / 1e3) : Json(); }

Json candidate_row(const Measurement& m, const Measurement* winner, SharedTexts& texts) {
  std::string roles;
  for (const Role role : kRoles) {
    if (role == Role::winner ? &m == winner : m.roles.contains(role))
      roles.append(roles.empty() ? "" : " ").append(name_of(role));
  }
  const auto time = [&](double Timing::* member) { return m.timing ? rounded_time((*m.timing).*member) : Json(); };
  // JSON has no NaN, which is a wrong candidate's likeliest error.
  const Json error = !m.error ? Json() : std::isfinite(*m.error) ? Json(*m.error) : Json("not finite");
  return Json::array({texts.number_of(name_of(algorithm_of(m))), texts.number_of(m.provider), texts.number_of(m.config),
                      texts.number_of(name_of(m.status)), texts.number_of(name_of(m.stage)), texts.number_of(m.reason),
                      texts.number_of(roles), texts.number_of(fmt::to_string(fmt::join(notes_of(m), "; "))),
                      texts.number_of(candidate_arguments(m)), time(&Timing::time_us), time(&Timing::low_us),
                      time(&Timing::high_us), rounded_time(m.host_us), rounded_time(m.claimed_us),
                      m.plan ? Json(m.plan->workspace_bytes) : Json(), error});
}

/// Valid finalists first, then by time.
std::vector<const Measurement*> candidates_to_show(const LayerResult& result, std::size_t most) {
  std::vector<const Measurement*> shown;
  for (const Measurement& candidate : result.candidates) shown.push_back(&candidate);
  std::ranges::stable_sort(shown, {}, [](const Measurement* m) { return std::pair(!is_notable(*m), m->time_us()); });
  const auto notable = static_cast<std::size_t>(std::ranges::count_if(result.candidates, is_notable));
  shown.resize(std::min(shown.size(), std::max(most, notable)));
  std::ranges::stable_sort(shown, {},
                           [](const Measurement* m) { return std::pair(!m->is_ok_finalist(), m->time_us()); });
  return shown;
}

Json layer_row(const LayerResult& result, std::size_t most_candidates, SharedTexts& texts) {
  const Measurement* winner = winner_of(result);
  Json times = Json::object();
  for (const Role role : kRoles) {
    if (const Measurement* choice = choice_of(result, role)) times[name_of(role)] = choice->cost_us(result.objective);
  }
  if (const auto limit = limit_us(result.layer.problem, result.ceilings)) times["limit"] = rounded_time(limit);
  Json candidates = Json::array();
  for (const Measurement* candidate : candidates_to_show(result, most_candidates))
    candidates.push_back(candidate_row(*candidate, winner, texts));
  const std::size_t left_out = result.candidates.size() - candidates.size();
  return {{"name", printable(label_of(result.layer))},
          {"problem", to_text(result.layer.problem)},
          {"count", result.layer.count},
          {"algorithm", winner ? name_of(algorithm_of(*winner)) : ""},
          {"provider", winner ? printable(winner->provider) : ""},
          {"whyNoWinner", why_no_winner(result)},
          {"times", std::move(times)},
          {"command", bench_command(result)},
          {"leftOut", left_out},
          {"candidates", std::move(candidates)}};
}

}  // namespace

std::string layer_data_json(const LayerRefs& layers, std::size_t budget) {
  std::size_t candidates = 0;
  for (const LayerResult* result : layers) candidates += result->candidates.size();
  SharedTexts texts;
  Json data{{"layers", Json::array()}};
  for (const LayerResult* result : layers)
    data["layers"].push_back(layer_row(*result, candidates <= budget ? budget : budget / layers.size(), texts));
  data["texts"] = texts.texts();
  const auto baseline = total_up(layers).baseline();
  data["baseline"] = baseline ? name_of(*baseline) : "limit";
  for (const Role role : kRoles) data["roles"][name_of(role)] = title_of(role);
  for (const char* name : enum_names(Algorithm{})) data["algorithms"][name] = title_of(*find_enum<Algorithm>(name));

  std::string json;
  for (const char letter : to_line(data)) letter == '<' ? json += "\\u003c" : json += letter;
  return json;
}

}  // namespace convtune
