#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace convtune {

/// An enum is named by a function `enum_names(Enum)` beside it that lists its values' names in order.
template <class Enum>
concept NamedEnum = requires(Enum value) { enum_names(value); };

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

template <NamedEnum Enum>
constexpr std::optional<Enum> find_enum(std::string_view name) {
  constexpr auto names = enum_names(Enum{});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (name == names[i]) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

[[noreturn]] void throw_unknown_name(std::string_view what, std::string_view name, std::span<const char* const> known);

/// Throws InputError, listing the known names, if `name` is none of them. `what` is the word for the enum: "dtype".
template <NamedEnum Enum>
Enum parse_enum(std::string_view what, std::string_view name) {
  if (const auto value = find_enum<Enum>(name)) return *value;
  throw_unknown_name(what, name, enum_names(Enum{}));
}

}  // namespace convtune
