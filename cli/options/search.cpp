#include "cli/options/search.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

std::int64_t read_workspace_bytes(const std::string& text) {
  UnitFactors units{{"", 1}, {"b", 1}};
  for (int power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
    units[prefix] = units[prefix + "b"] = units[prefix + "ib"] = std::pow(1024, power++);
  }
  const auto bytes = read_quantity(text, units);
  if (!bytes || *bytes > 1e18)
    throw InputError(fmt::format("--max-workspace takes a size, such as 0, 256MiB or 1.5GiB, not {}", excerpt(text)));
  return static_cast<std::int64_t>(*bytes);
}

}  // namespace

std::optional<double> read_quantity(std::string_view text, const UnitFactors& units) {
  text = trim_spaces(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  const auto unit = units.find(lower_case(trim_spaces({end, text.end()})));
  if (error != std::errc() || unit == units.end() || !std::isfinite(number) || number < 0) return std::nullopt;
  return number * unit->second;
}

CLI::Option* add_optional_text(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                               const std::string& help) {
  return command.add_option_function<std::string>(name, [&value](const std::string& text) { value = text; }, help);
}

void add_search_flags(CLI::App& command, SearchFlags& flags) {
  const auto add_limit = [&](const char* name, std::optional<std::string>& value, const char* type, const char* help) {
    return add_optional_text(command, name, value, help)->type_name(type)->group("Limits");
  };
  command
      .add_option("--objective", flags.objective,
                  "device, or eager (no CUDA graphs) for the larger of device and host time")
      ->type_name("OBJECTIVE")
      ->capture_default_str()
      ->group("Measuring");
  add_limit("--time-budget", flags.time_budget, "TIME",
            "Stop after this long, such as 90s, 10m or 2h. The costliest layers go first");
  add_limit("--max-workspace", flags.max_workspace, "SIZE",
            "The most workspace that a winner may need, such as 256MiB");
  command.add_flag("--deterministic", flags.deterministic, "A winner must give the same bits in repeated runs")
      ->group("Limits");
  add_limit("--max-error", flags.max_error, "NUMBER",
            "The largest measured error that a winner may have, such as 1e-3");
  add_limit("--deny", flags.denied, "LIST", "Providers, or settings such as engine=34, that may not win")->join(',');
  command
      .add_flag("--skip-excluded", flags.skip_excluded,
                "Do not run what a limit excludes. The summary then cannot say what the limit costs")
      ->group("Limits");
}

std::optional<double> read_duration_s(std::string_view flag, const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  const auto seconds = read_quantity(*text, {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}});
  if (!seconds || *seconds == 0) {
    throw InputError(fmt::format("{} takes a time above zero, such as 90s, 10m or 1.5h, not {}", flag, excerpt(*text)));
  }
  return seconds;
}

Criteria read_criteria(const SearchFlags& flags) {
  Limits limits{.deterministic_only = flags.deterministic};
  if (flags.max_workspace) limits.max_workspace_bytes = read_workspace_bytes(*flags.max_workspace);
  if (flags.max_error) {
    limits.max_error = read_quantity(*flags.max_error, {{"", 1}});
    if (!limits.max_error)
      throw InputError(fmt::format("--max-error takes a number, such as 1e-3, not {}", excerpt(*flags.max_error)));
  }
  // A setting's value may be a list itself, as in knobs=2:3,14:4, and no name opens with a digit.
  std::vector<std::string> words;
  const std::string denied = lower_case(flags.denied.value_or(""));
  for (const auto part : split(denied, ',')) {
    const std::string word(trim_spaces(part));
    if (!words.empty() && !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) != 0) {
      words.back() += ',' + word;
    } else {
      words.push_back(word);
    }
  }
  for (const std::string& word : words) {
    if (word.empty() || word.find(' ') != std::string::npos || word.starts_with('=') || word.ends_with('=')) {
      throw InputError(fmt::format("--deny takes providers or single settings, such as cudnn-legacy,engine=34, not {}",
                                   excerpt(word)));
    }
    limits.denied.insert(word);
  }
  return {std::move(limits), parse_enum<Objective>("objective", lower_case(flags.objective))};
}

std::vector<ProviderInfo> read_providers(std::string_view list, std::span<const ProviderInfo> available) {
  std::vector<std::string> names;
  for (const auto name : split(list, ',')) names.push_back(lower_case(trim_spaces(name)));
  return select_providers(available, names);
}

void resolve_denied(Limits& limits, std::span<const ProviderInfo> available) {
  std::set<std::string> resolved;
  for (const std::string& word : limits.denied) {
    if (word.find('=') != std::string::npos) {
      resolved.insert(word);
      continue;
    }
    try {
      for (const ProviderInfo& provider : select_providers(available, {&word, 1})) resolved.insert(provider.name);
    } catch (const InputError& error) {
      throw InputError(fmt::format("--deny: {}. A setting is written as engine=34", error.what()));
    }
  }
  limits.denied = std::move(resolved);
}

}  // namespace convtune
