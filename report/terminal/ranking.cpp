#include "report/terminal/ranking.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "report/figures.hpp"
#include "report/terminal/table.hpp"

namespace convtune {
namespace {

constexpr std::size_t kRankingIndent = 2;
constexpr std::size_t kConfigWidth = 26;  ///< what the other columns leave when all are full
constexpr std::size_t kRemarksWidth = 19;

using Ranked = std::vector<const Measurement*>;

/// Numbers each distinct note of a layer's plans, so that it is spelt out once.
class Footnotes {
 public:
  /// `[1,3]`, or nothing.
  std::string mark(const Measurement& candidate) {
    std::set<std::ptrdiff_t> numbers;
    for (const std::string& note : notes_of(candidate)) {
      if (std::ranges::find(notes_, note) == notes_.end()) notes_.push_back(note);
      numbers.insert(std::ranges::find(notes_, note) - notes_.begin() + 1);
    }
    return numbers.empty() ? "" : fmt::format("[{}]", fmt::join(numbers, ","));
  }

  std::string text() const {
    std::string text;
    for (std::size_t i = 0; i < notes_.size(); ++i)
      text += fmt::format("{}[{}] {}", i == 0 ? "" : "  ", i + 1, notes_[i]);
    return wrap(text, kRankingIndent);
  }

 private:
  std::vector<std::string> notes_;
};

std::string layer_heading(const LayerResult& result) {
  const Layer& layer = result.layer;
  std::string text = to_text(layer.problem);
  if (!layer.name.empty() && layer.name != text) text = fmt::format("{}  {}", layer.name, text);
  text += fmt::format("  count {}", layer.count);
  if (const auto limit = limit_us(layer.problem, result.ceilings)) text += "  ceilings " + format_time(*limit);
  if (result.objective == Objective::eager) text += "  ranked by the larger of time and host time";
  return wrap(text);
}

/// Winner first.
std::string roles_text(const Measurement& candidate) {
  std::vector<std::string_view> names;
  for (const Role role : candidate.roles) names.insert(names.begin(), name_of(role));
  return fmt::format("{}", fmt::join(names, " "));
}

/// `tile_m=128` gives `tm128`, `stages=4` gives `st4`, and `algo=winograd` gives `winograd`.
std::string abbreviate_setting(std::string_view word) {
  const std::size_t equals = word.find('=');
  if (equals == std::string_view::npos || word.starts_with("unfused=")) return std::string(word);
  const std::string_view key = word.substr(0, equals);
  const std::string_view value = word.substr(equals + 1);
  if (!to_integer(value)) return std::string(value);
  if (key.find_first_of("0123456789") != std::string_view::npos) return std::string(word);
  std::string initials;
  for (const std::string_view part : split(key, '_')) initials += part.substr(0, part == key ? 2 : 1);
  return initials.append(value);
}

/// A provider's configs are abbreviated all or none, so that they can be compared down the column.
std::string brief_config(const Measurement& candidate, const Ranked& finalists) {
  const auto is_long = [&](const Measurement* other) {
    return other->provider == candidate.provider && other->config.size() > kConfigWidth;
  };
  if (std::ranges::none_of(finalists, is_long)) return candidate.config;
  std::vector<std::string> words;
  for (const std::string_view word : split(candidate.config, ' ')) words.push_back(abbreviate_setting(word));
  return fmt::format("{}", fmt::join(words, " "));
}

std::string interval_text(const Timing& timing, RankingDetail detail) {
  if (detail == RankingDetail::all) return format_figure(timing.low_us) + ".." + format_figure(timing.high_us);
  const double percent =
      100 * std::max(timing.high_us - timing.time_us, timing.time_us - timing.low_us) / timing.time_us;
  return fmt::format("{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

/// Roles, Find's claim and the footnotes' marks, in as many lines as they need.
std::vector<std::string> remark_lines(const Measurement& candidate, RankingDetail detail, Footnotes& footnotes) {
  const bool is_full = detail == RankingDetail::all;
  const std::size_t width = is_full ? kTerminalColumns : kRemarksWidth;
  std::vector<std::string> lines = break_lines(roles_text(candidate) + ' ' + footnotes.mark(candidate), width);
  if (!is_full && candidate.claimed_us && candidate.roles.contains(Role::find)) {
    lines.push_back("claimed " + format_time(*candidate.claimed_us));
  }
  if (lines.empty()) lines.emplace_back();
  return lines;
}

std::string finalists_table(const LayerResult& result, const Ranked& finalists, RankingDetail detail) {
  const bool is_full = detail == RankingDetail::all;
  const Problem& problem = result.layer.problem;
  const RateUnit unit = rate_unit(result.environment);
  const std::vector<Column> columns{{"provider"},
                                    {"config", Align::left, is_full ? 0 : kConfigWidth - 6},
                                    {"time us", Align::right},
                                    {is_full ? "interval" : "+/-", Align::right},
                                    {"sustained", Align::right},
                                    {"claimed", Align::right},
                                    {"ratio", Align::right},
                                    {std::string(unit.name), Align::right},
                                    {"GB/s", Align::right},
                                    {"host us", Align::right},
                                    {"workspace", Align::right},
                                    {"roles [notes]"}};
  const double winner_us = winner_of(result)->cost_us(result.objective);
  Footnotes footnotes;
  std::vector<TableRow> rows;
  for (const Measurement* candidate : finalists) {
    const double time_us = candidate->time_us();
    const std::vector<std::string> remarks = remark_lines(*candidate, detail, footnotes);
    rows.push_back(
        {candidate->provider, is_full ? candidate->config : brief_config(*candidate, finalists), format_figure(time_us),
         interval_text(*candidate->timing, detail),
         candidate->sustained_us ? format_figure(*candidate->sustained_us) : "",
         is_full && candidate->claimed_us ? format_figure(*candidate->claimed_us) : "",
         format_ratio(candidate->cost_us(result.objective) / winner_us),
         format_figure(tflops_at(problem, time_us) * unit.per_tflops), format_figure(gbps_at(problem, time_us)),
         candidate->host_us ? format_figure(*candidate->host_us) : "",
         candidate->plan ? format_bytes(static_cast<double>(candidate->plan->workspace_bytes)) : "", remarks.front()});
    for (const std::string& line : std::span(remarks).subspan(1)) rows.emplace_back(columns.size()).back() = line;
  }
  return format_table(columns, rows, kRankingIndent) + footnotes.text();
}

std::string_view outcome_of(const Measurement& candidate) {
  return candidate.status == Status::ok ? "ok but not timed in the finals" : name_of(candidate.status);
}

std::string candidate_line(const Measurement& candidate) {
  if (candidate.config.empty() && !candidate.roles.empty())
    return wrap(fmt::format("{} is not measured: {}", roles_text(candidate), candidate.reason), kRankingIndent);
  std::string text = candidate.provider;
  if (candidate.config.empty()) {
    text += " has no candidate";
    if (candidate.status != Status::unsupported) text += fmt::format(" ({})", outcome_of(candidate));
  } else {
    text = fmt::format("{}: {} {}", outcome_of(candidate), candidate.provider, candidate.config);
  }
  if (!candidate.roles.empty()) text += fmt::format(" (chosen by {})", roles_text(candidate));
  if (candidate.timing) text += ", " + format_time(candidate.time_us());
  if (candidate.claimed_us) text += ", claimed " + format_time(*candidate.claimed_us);
  if (!candidate.reason.empty()) text += ": " + candidate.reason;
  return wrap(text, kRankingIndent);
}

std::string others_text(const Ranked& others, RankingDetail detail) {
  std::string text;
  std::map<std::string_view, int> counts;
  for (const Measurement* candidate : others) {
    if (detail == RankingDetail::all || is_notable(*candidate)) {
      text += candidate_line(*candidate);
    } else {
      ++counts[outcome_of(*candidate)];
    }
  }
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [outcome, count] : counts) parts.push_back(fmt::format("{} {}", count, outcome));
  return parts.empty() ? text : text + wrap(fmt::format("others: {}", fmt::join(parts, ", ")), kRankingIndent);
}

}  // namespace

std::string format_ranking(const LayerResult& result, RankingDetail detail) {
  const Measurement* winner = winner_of(result);
  Ranked finalists;
  Ranked others;
  for (const Measurement& candidate : result.candidates) {
    const bool is_finalist = &candidate == winner || (candidate.is_ok_finalist() && is_timed_ok(candidate));
    (is_finalist ? finalists : others).push_back(&candidate);
  }
  std::ranges::stable_sort(finalists, {},
                           [&](const Measurement* m) { return std::pair(m != winner, m->cost_us(result.objective)); });
  std::ranges::stable_sort(others, {}, [](const Measurement* m) { return std::pair(m->status, m->time_us()); });
  return layer_heading(result) +
         (winner ? finalists_table(result, finalists, detail)
                 : wrap(lower_case(why_no_winner(result)), kRankingIndent)) +
         others_text(others, detail);
}

}  // namespace convtune
