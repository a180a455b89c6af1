// The names of a sharded run's files: `x.shard-I-of-N.jsonl`, with I from 0.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace convtune {

std::string shard_name(std::string_view stem, std::int64_t index, std::int64_t count, std::string_view extension);
bool is_shard_name(const std::filesystem::path& path);

/// The shards that one run lacks.
struct MissingShards {
  std::int64_t count = 0;
  std::int64_t of = 0;
  std::vector<std::string> names;  ///< of the first kMostShardsNamed
};

inline constexpr std::size_t kMostShardsNamed = 1000;

/// `2 of 16 shards missing: `, and their names.
std::string describe_missing(const MissingShards& run);

/// `present` are the files at hand; `absent` were asked for and are not there. A run is known by its files' name and N,
/// whatever their folders, since each node may have its own.
std::vector<MissingShards> find_missing_shards(std::span<const std::string> present,
                                               std::span<const std::string> absent);

}  // namespace convtune
