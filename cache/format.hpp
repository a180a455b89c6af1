// The lines of a cache file. docs/cache.md describes them; a key is never renamed, and a new key must be optional.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cache/entry.hpp"

namespace convtune {

inline constexpr int kFirstCacheFormatVersion = 1;
inline constexpr int kCacheFormatVersion = 2;

/// The lowest version whose readers know the problem. A file states no more than its entries need, so that a release
/// reads it whenever it can, and otherwise refuses it whole instead of taking entries for damage.
int format_version_for(const Problem& problem);

/// How a bundle opens, which holds a cache and is not one.
inline constexpr std::string_view kBundleMagic = "convtune-bundle ";

/// Lines are given and taken without their line end.
std::string header_line(int version = kFirstCacheFormatVersion);
std::string entry_line(const CacheEntry& entry);

/// The format version, or nothing if the line is no header.
std::optional<std::int64_t> parse_header(std::string_view line);

/// Throws InputError, saying what is wrong with the line.
CacheEntry parse_entry(std::string_view line);

/// The key of a line, which is parsed only as far as the key reaches: parsing a large cache whole would take ten times
/// as long. Nothing if the line has none or does not end as entry_line's do; parse_entry may still accept it.
std::optional<CacheKey> peek_key(std::string_view line);

/// One JSON document for other programs, as export_schema describes it. Its version is the highest that an entry needs.
std::string export_json(std::span<const CacheEntry> entries);

/// The JSON Schema in docs/cache-export.schema.json.
std::string_view export_schema();

}  // namespace convtune
