// The JSON form of core's values, for the cache and for messages to the worker. A cache file holds these forms, so a
// key is never renamed, and a new key must be optional.
#pragma once

#include <nlohmann/json.hpp>

#include "core/measurement.hpp"

namespace convtune {

/// Keeps keys in the order written, so that files read well.
using Json = nlohmann::ordered_json;

/// One line. Bytes that are not UTF-8 are replaced, not refused.
std::string to_line(const Json& json);

/// Leaves the key out when there is no value.
template <class T>
void put_optional(Json& json, const char* key, const std::optional<T>& value) {
  if (value) json[key] = *value;
}

template <class T>
void get_optional(const Json& json, const char* key, std::optional<T>& value) {
  value = json.contains(key) ? std::optional<T>(json.at(key).template get<T>()) : std::nullopt;
}

// Reading throws nlohmann::json::exception for a missing key or a wrong type, and InputError for a bad value.
void to_json(Json& json, const Problem& problem);
void from_json(const Json& json, Problem& problem);
void to_json(Json& json, const Timing& timing);
void from_json(const Json& json, Timing& timing);
void to_json(Json& json, const PlanInfo& plan);
void from_json(const Json& json, PlanInfo& plan);
void to_json(Json& json, const Measurement& measurement);
void from_json(const Json& json, Measurement& measurement);
void to_json(Json& json, const Ceilings& ceilings);
void from_json(const Json& json, Ceilings& ceilings);
void to_json(Json& json, const Environment& environment);
void from_json(const Json& json, Environment& environment);
void to_json(Json& json, const ProviderInfo& provider);
void from_json(const Json& json, ProviderInfo& provider);

}  // namespace convtune

/// Enums are written by name.
template <convtune::NamedEnum Enum>
struct nlohmann::adl_serializer<Enum> {
  static void to_json(convtune::Json& json, Enum value) { json = std::string(convtune::name_of(value)); }
  static void from_json(const convtune::Json& json, Enum& value) {
    value = convtune::parse_enum<Enum>("value", json.get_ref<const std::string&>());
  }
};
