#include "cache/header_export.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cache/cudnn_choice.hpp"
#include "core/embedded.hpp"
#include "core/problem_text.hpp"
#include "core/text.hpp"

namespace convtune {

std::span<const EmbeddedFile> embedded_choices_header();

namespace {

constexpr std::string_view kLegacyApi = "cudnn-legacy";
constexpr std::string_view kGraphApi = "cudnn-graph";

struct HeaderTarget {
  std::string gpu;
  int multiprocessors = 0;
  std::int64_t cudnn_version = 0;
  L2Mode l2 = L2Mode::cold;

  auto operator<=>(const HeaderTarget&) const = default;
};

/// Each choice's initializer, in the order that the header's lookup expects.
using HeaderRows = std::map<std::pair<HeaderTarget, Problem>, std::string>;

std::string string_literal(std::string_view text) {
  constexpr std::string_view plain = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 -._";
  std::string literal = "\"";
  for (const char byte : text) {
    const bool is_plain = plain.find(byte) != std::string_view::npos;
    literal += is_plain ? std::string(1, byte) : fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
  }
  return literal + '"';
}

std::string problem_initializer(const Problem& p) {
  const auto axis = [](const Axis& a) {
    return fmt::format("{{{}, {}, {}, {}, {}, {}}}", a.size, a.taps, a.pad, a.pad_end, a.stride, a.dilation);
  };
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, DataType::{}, Layout::{}, Pass::{}, {}, {}, Activation::{}}}", p.n,
                     p.c, p.k, p.groups, axis(p.d), axis(p.h), axis(p.w), name_of(p.dtype), name_of(p.layout),
                     name_of(p.pass), p.epilogue.bias, p.epilogue.residual, name_of(p.epilogue.activation));
}

std::optional<std::int64_t> cudnn_version_of(const ProviderInfo& provider) {
  const auto found = provider.versions.find("cudnn");
  return found == provider.versions.end() ? std::nullopt : cudnn_version_number(found->second);
}

/// The members of a LegacyChoice or GraphChoice before `measured`. Nothing if the form is not known.
std::optional<std::string> setting_members(const Measurement& candidate, Pass pass) {
  if (const auto legacy = parse_legacy_setting(candidate.config, pass); legacy && candidate.provider == kLegacyApi) {
    return fmt::format("{}, {}", legacy->algorithm, legacy->math_type);
  }
  const auto graph = parse_graph_setting(candidate.config);
  if (!graph || candidate.provider != kGraphApi) return std::nullopt;
  std::vector<std::string> knobs;
  for (const auto& [type, value] : graph->knobs) knobs.push_back(fmt::format("{{{}, {}}}", type, value));
  return fmt::format("{}, {}, {}, {{{}}}", graph->matmul, graph->engine, knobs.size(), fmt::join(knobs, ", "));
}

class HeaderBuilder {
 public:
  explicit HeaderBuilder(const Limits& limits) : limits_(limits) {}

  void add(const CacheEntry& entry) {
    if (!is_in_first_formats(entry.problem)) {
      ++outcome_.indescribable;
      return;
    }
    std::vector<Measurement> usable;
    std::ranges::copy_if(entry.candidates, std::back_inserter(usable),
                         [&](const Measurement& candidate) { return admit(entry, candidate); });
    if (usable.empty()) ++outcome_.entries_without;
    for (const auto& [api, rows] : {std::pair(kLegacyApi, &legacy_), std::pair(kGraphApi, &graph_)}) {
      const auto is_of_api = [name = api](const Measurement& candidate) { return candidate.provider == name; };
      if (const Measurement* best = fastest_finalist(usable, Role::cudnn_best, is_of_api)) add_row(*rows, entry, *best);
    }
  }

  HeaderExport finish() {
    std::string targets;
    for (const HeaderTarget& target : targets_) {
      targets += fmt::format("    {{{{{}, {}}}, {}, {}, {}}},\n", string_literal(target.gpu), target.gpu.size(),
                             target.multiprocessors, target.cudnn_version, target.l2 == L2Mode::warm);
    }
    const auto enumerators = [](auto tag) { return fmt::format("{}", fmt::join(enum_names(tag), ", ")); };
    const std::map<std::string_view, std::string> values{{"dtypes", enumerators(DataType{})},
                                                         {"layouts", enumerators(Layout{})},
                                                         {"passes", enumerators(Pass{})},
                                                         {"most_knobs", std::to_string(most_knobs_)},
                                                         {"target_count", std::to_string(targets_.size())},
                                                         {"targets", targets},
                                                         {"legacy_count", std::to_string(legacy_.size())},
                                                         {"legacy_rows", rows_text(legacy_)},
                                                         {"graph_count", std::to_string(graph_.size())},
                                                         {"graph_rows", rows_text(graph_)}};
    const auto pieces = split(embedded_choices_header().front().text, '@');
    for (std::size_t i = 0; i < pieces.size(); ++i) outcome_.text += i % 2 == 0 ? pieces[i] : values.at(pieces[i]);
    outcome_.legacy_choices = legacy_.size();
    outcome_.graph_choices = graph_.size();
    return std::move(outcome_);
  }

 private:
  /// Counts those that only their form keeps out.
  bool admit(const CacheEntry& entry, const Measurement& candidate) {
    const ProviderInfo& provider = *provider_of(entry, candidate);
    if (!provider.vendor || !candidate.is_ok_finalist() || !candidate.timing || !allows(limits_, candidate)) {
      return false;
    }
    if (!is_yardstick(provider) || takes_several_calls(candidate.config)) {
      ++outcome_.several_calls;
      return false;
    }
    const bool is_known =
        candidate.plan && cudnn_version_of(provider) && setting_members(candidate, entry.problem.pass);
    if (!is_known) ++outcome_.unknown_forms;
    return is_known;
  }

  void add_row(HeaderRows& rows, const CacheEntry& entry, const Measurement& best) {
    const HeaderTarget target{entry.environment.gpu, entry.environment.multiprocessors,
                              *cudnn_version_of(*provider_of(entry, best)), entry.l2};
    targets_.insert(target);
    if (const auto graph = parse_graph_setting(best.config)) most_knobs_ = std::max(most_knobs_, graph->knobs.size());
    rows[{target, entry.problem}] =
        fmt::format("{{{}, {{{:.3f}, {}, {}, {}}}}}", *setting_members(best, entry.problem.pass), best.time_us(),
                    best.plan->workspace_bytes, best.plan->alignment_bytes, best.plan->deterministic);
  }

  std::string rows_text(const HeaderRows& rows) const {
    std::string text;
    for (const auto& [key, choice] : rows) {
      const auto& [target, problem] = key;
      text += fmt::format("    // {}\n    {{{}, {},\n     {}}},\n", to_text(problem),
                          std::distance(targets_.begin(), targets_.find(target)), problem_initializer(problem), choice);
    }
    return text;
  }

  const Limits& limits_;
  std::set<HeaderTarget> targets_;
  HeaderRows legacy_;
  HeaderRows graph_;
  std::size_t most_knobs_ = 1;
  HeaderExport outcome_;
};

}  // namespace

HeaderExport export_header(std::span<const CacheEntry> entries, const Limits& limits) {
  HeaderBuilder builder(limits);
  for (const CacheEntry& entry : entries) builder.add(entry);
  return builder.finish();
}

}  // namespace convtune
