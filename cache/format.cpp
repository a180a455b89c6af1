#include "cache/format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/embedded.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/problem_text.hpp"

namespace convtune {

std::span<const EmbeddedFile> embedded_cache_schema();

namespace {

constexpr const char* kCacheFormatName = "convtune-cache";

Json limits_json(const Limits& limits) {
  Json json = Json::object();
  put_optional(json, "max_workspace_bytes", limits.max_workspace_bytes);
  if (limits.deterministic_only) json["deterministic_only"] = true;
  put_optional(json, "max_error", limits.max_error);
  if (!limits.denied.empty()) json["denied"] = limits.denied;
  return json;
}

Limits limits_from(const Json& json) {
  Limits limits;
  get_optional(json, "max_workspace_bytes", limits.max_workspace_bytes);
  limits.deterministic_only = json.value("deterministic_only", false);
  get_optional(json, "max_error", limits.max_error);
  if (json.contains("denied")) json.at("denied").get_to(limits.denied);
  return limits;
}

/// JSON has no NaN or infinity, which the error of a wrong candidate may be.
Json candidate_json(Measurement candidate) {
  for (std::optional<double>* value : {&candidate.error, &candidate.host_us, &candidate.claimed_us}) {
    if (*value && !std::isfinite(**value)) value->reset();
  }
  return candidate;
}

Json entry_json(const CacheEntry& entry) {
  Json json;
  json["problem"] = entry.problem;
  json["name"] = entry.name;
  json["l2"] = entry.l2;
  json["environment"] = entry.environment;
  json["ceilings"] = entry.ceilings;
  json["searched"] = Json::array();
  for (const ProviderSearch& search : entry.searched) {
    Json item = search.provider;
    item["effort"] = search.effort;
    item["limits"] = limits_json(search.limits);
    json["searched"].push_back(std::move(item));
  }
  json["candidates"] = Json::array();
  for (const Measurement& candidate : entry.candidates) json["candidates"].push_back(candidate_json(candidate));
  return json;
}

CacheEntry entry_from(const Json& json) {
  CacheEntry entry;
  json.at("problem").get_to(entry.problem);
  json.at("name").get_to(entry.name);
  json.at("l2").get_to(entry.l2);
  json.at("environment").get_to(entry.environment);
  json.at("ceilings").get_to(entry.ceilings);
  for (const Json& item : json.at("searched").get_ref<const Json::array_t&>()) {
    entry.searched.push_back(
        {item.get<ProviderInfo>(), item.at("effort").get<Effort>(), limits_from(item.at("limits"))});
  }
  json.at("candidates").get_to(entry.candidates);
  return entry;
}

void check_candidate(const CacheEntry& entry, const Measurement& candidate) {
  if (provider_of(entry, candidate) == nullptr) {
    throw InputError(fmt::format("provider '{}' has a candidate but is not under 'searched'", candidate.provider));
  }
  if (candidate.is_ok_finalist() && candidate.time_us() <= 0) {
    throw InputError(fmt::format("a candidate of '{}' has a time_us of {}", candidate.provider, candidate.time_us()));
  }
}

/// The names are those of the problem CSV's columns.
Json problem_fields(const Problem& problem) {
  Json json;
  json["text"] = problem;
  for (const auto& [name, size] : {std::pair{"n", problem.n},
                                   {"c", problem.c},
                                   {"d", problem.d.size},
                                   {"h", problem.h.size},
                                   {"w", problem.w.size},
                                   {"k", problem.k},
                                   {"t", problem.d.taps},
                                   {"r", problem.h.taps},
                                   {"s", problem.w.taps},
                                   {"groups", problem.groups}}) {
    json[name] = size;
  }
  for (const auto& [name, axis] : {std::pair{'d', problem.d}, {'h', problem.h}, {'w', problem.w}}) {
    json[fmt::format("pad_{}", name)] = axis.pad;
    json[fmt::format("pad_{}_end", name)] = axis.pad_end;
    json[fmt::format("stride_{}", name)] = axis.stride;
    json[fmt::format("dilation_{}", name)] = axis.dilation;
  }
  json["dtype"] = problem.dtype;
  json["layout"] = problem.layout;
  json["pass"] = problem.pass;
  json["epilogue"] = to_text(problem.epilogue);
  json["prologue"] = to_text(problem.prologue);
  json["x_channels"] = problem.slices.x;
  json["y_channels"] = problem.slices.y;
  json["residual_channels"] = problem.slices.residual;
  json["constant_filter"] = problem.constant_filter;
  json["output_dtype"] = problem.output_type();
  return json;
}

Json exported_entry(const CacheEntry& entry) {
  Json json = entry_json(entry);
  json["problem"] = problem_fields(entry.problem);
  for (std::size_t i = 0; i < entry.candidates.size(); ++i) {
    const ProviderInfo* provider = provider_of(entry, entry.candidates[i]);
    json["candidates"][i]["versions"] = provider ? provider->versions : Versions{};
  }
  return json;
}

/// A handler for nlohmann's SAX parser. It gathers the parts of an entry's key, and stops the parser once it has all.
class KeyReader {
 public:
  /// Throws InputError for a bad value.
  std::optional<CacheKey> entry_key() const {
    if (!is_whole()) return std::nullopt;
    return CacheKey{parse_problem(*problem_).problem, *gpu_, *multiprocessors_, parse_enum<L2Mode>("l2", *l2_)};
  }

  bool key(const std::string& name) {
    if (depth_ == 1) is_in_environment_ = name == "environment";
    name_ = name;
    return !is_whole();
  }
  bool string(const std::string& text) {
    if (depth_ == 1 && name_ == "problem") problem_ = text;
    if (depth_ == 1 && name_ == "l2") l2_ = text;
    if (is_at_environment("gpu")) gpu_ = text;
    return true;
  }
  bool number_unsigned(std::uint64_t number) {
    if (is_at_environment("multiprocessors") && std::in_range<int>(number)) multiprocessors_ = static_cast<int>(number);
    return true;
  }
  bool start_object(std::size_t /*size*/) { return ++depth_ > 0; }
  bool start_array(std::size_t size) { return start_object(size); }
  bool end_object() { return --depth_ > 0; }
  bool end_array() { return end_object(); }
  static bool null() { return true; }
  static bool boolean(bool /*value*/) { return true; }
  static bool number_integer(std::int64_t /*number*/) { return true; }
  static bool number_float(double /*number*/, const std::string& /*text*/) { return true; }
  static bool binary(const Json::binary_t& /*bytes*/) { return true; }
  static bool parse_error(const auto&... /*details*/) { return false; }

 private:
  bool is_whole() const { return problem_ && l2_ && gpu_ && multiprocessors_; }
  bool is_at_environment(std::string_view name) const { return depth_ == 2 && is_in_environment_ && name_ == name; }

  int depth_ = 0;
  bool is_in_environment_ = false;
  std::string name_;
  std::optional<std::string> problem_;
  std::optional<std::string> l2_;
  std::optional<std::string> gpu_;
  std::optional<int> multiprocessors_;
};

}  // namespace

int format_version_for(const Problem& problem) {
  return is_in_first_formats(problem) ? kFirstCacheFormatVersion : kCacheFormatVersion;
}

std::string header_line(int version) {
  Json json;
  json["format"] = kCacheFormatName;
  json["version"] = version;
  return to_line(json);
}

std::string entry_line(const CacheEntry& entry) { return to_line(entry_json(entry)); }

std::optional<std::int64_t> parse_header(std::string_view line) {
  // Only a header is worth parsing twice.
  if (line.find(kCacheFormatName) == std::string_view::npos) return std::nullopt;
  const Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!json.contains("format") || json.at("format") != kCacheFormatName) return std::nullopt;
  if (!json.contains("version") || !json.at("version").is_number_integer()) return std::nullopt;
  const auto version = json.at("version").get<std::int64_t>();
  return version >= 1 ? std::optional(version) : std::nullopt;
}

CacheEntry parse_entry(std::string_view line) {
  try {
    CacheEntry entry = entry_from(Json::parse(line));
    for (const Measurement& candidate : entry.candidates) check_candidate(entry, candidate);
    return entry;
  } catch (const Json::parse_error& error) {
    if (error.byte > line.size()) throw InputError("the line is cut short");
    throw InputError(fmt::format("not JSON at byte {}", error.byte));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.out_of_range.403] key 'l2' not found"
    throw InputError(std::string(message.substr(message.find(' ') + 1)));
  }
}

std::optional<CacheKey> peek_key(std::string_view line) {
  if (!line.ends_with("}]}")) return std::nullopt;  // it may be torn, which only parsing all of it shows
  KeyReader reader;
  Json::sax_parse(line, &reader);
  try {
    return reader.entry_key();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string export_json(std::span<const CacheEntry> entries) {
  int version = kFirstCacheFormatVersion;
  for (const CacheEntry& entry : entries) version = std::max(version, format_version_for(entry.problem));
  Json json;
  json["format"] = "convtune-cache-export";
  json["version"] = version;
  json["entries"] = Json::array();
  for (const CacheEntry& entry : entries) json["entries"].push_back(exported_entry(entry));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string_view export_schema() { return embedded_cache_schema().front().text; }

}  // namespace convtune
