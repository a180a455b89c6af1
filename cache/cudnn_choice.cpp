#include "cache/cudnn_choice.hpp"

#include <algorithm>
#include <limits>

#include "core/cudnn_names.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

/// Empty if `word` does not open with `name`.
std::string_view text_after(std::string_view word, std::string_view name) {
  return word.starts_with(name) ? word.substr(name.size()) : "";
}

std::optional<int> place_in_list(std::span<const char* const> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? std::nullopt : std::optional(static_cast<int>(found - names.begin()));
}

std::optional<std::int64_t> number_within(std::string_view text, std::int64_t least, std::int64_t most) {
  const auto number = to_integer(text);
  return number && *number >= least && *number <= most ? number : std::nullopt;
}

}  // namespace

bool takes_several_calls(std::string_view config) {
  return config.starts_with("chunk=") || config.starts_with("unfused");
}

std::optional<LegacySetting> parse_legacy_setting(std::string_view config, Pass pass) {
  const auto words = split(config, ' ');
  if (words.size() != 2) return std::nullopt;
  const auto algorithm = place_in_list(legacy_algorithm_names(pass), text_after(words[0], "algo="));
  const auto math_type = place_in_list(kMathNames, text_after(words[1], "math="));
  if (!algorithm || !math_type) return std::nullopt;
  return LegacySetting{*algorithm, *math_type};
}

std::optional<GraphSetting> parse_graph_setting(std::string_view config) {
  constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
  GraphSetting setting{.matmul = config.starts_with("matmul ")};
  const auto words = split(setting.matmul ? text_after(config, "matmul ") : config, ' ');
  if (words.empty() || words.size() > 2) return std::nullopt;
  const auto engine = number_within(text_after(words[0], "engine="), 0, most);
  if (!engine) return std::nullopt;
  setting.engine = *engine;
  if (words.size() == 1) return setting;
  for (const std::string_view knob : split(text_after(words[1], "knobs="), ',')) {
    const auto sides = split(knob, ':');
    if (sides.size() != 2) return std::nullopt;
    const auto type = number_within(sides[0], 0, std::numeric_limits<int>::max());
    const auto value = number_within(sides[1], -most, most);
    if (!type || !value) return std::nullopt;
    setting.knobs.emplace_back(*type, *value);
  }
  return setting.knobs.empty() ? std::nullopt : std::optional(setting);
}

std::optional<std::int64_t> cudnn_version_number(std::string_view text) {
  const auto fields = split(text, '.');
  if (fields.size() != 3) return std::nullopt;
  std::int64_t number = 0;
  for (const std::string_view field : fields) {
    const auto value = number_within(field, 0, 99);
    if (!value) return std::nullopt;
    number = number * 100 + *value;
  }
  return number;
}

}  // namespace convtune
