// The arguments that bound a search, and say what it is for.
#pragma once

#include "cli/command.hpp"
#include "tuner/search.hpp"

namespace convtune {

/// As they were typed.
struct SearchFlags {
  std::optional<std::string> time_budget;
  std::optional<std::string> max_workspace;
  bool deterministic = false;
  std::optional<std::string> max_error;
  std::optional<std::string> denied;
  bool skip_excluded = false;
  std::string objective = "device";
};

using UnitFactors = std::map<std::string, double>;

/// A number that is not negative, times the factor of its unit. Nothing if the text is no such thing.
std::optional<double> read_quantity(std::string_view text, const UnitFactors& units);

/// An empty value stays one, where CLI11's own optional would drop it: a script's unset variable must not pass unseen.
CLI::Option* add_optional_text(CLI::App& command, const std::string& name, std::optional<std::string>& value,
                               const std::string& help);

/// `flags` must outlive the parsing.
void add_search_flags(CLI::App& command, SearchFlags& flags);

/// The value of `flag`, if it was given. Throws InputError.
std::optional<double> read_duration_s(std::string_view flag, const std::optional<std::string>& text);

/// Needs no device, and so leaves the names of denied providers unchecked. Throws InputError.
Criteria read_criteria(const SearchFlags& flags);

/// Those that a value of --providers names. Throws InputError.
std::vector<ProviderInfo> read_providers(std::string_view list, std::span<const ProviderInfo> available);

/// Checks the denied providers against those of the device, and spells out a stem such as `cudnn`. Throws InputError.
void resolve_denied(Limits& limits, std::span<const ProviderInfo> available);

}  // namespace convtune
