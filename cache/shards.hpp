// A sharded run's files, `x.shard-I-of-N.jsonl` with I from 0: their names, and which are missing or unfinished.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace convtune {

std::string shard_name(std::string_view stem, std::int64_t index, std::int64_t count, std::string_view extension);
bool is_shard_name(const std::filesystem::path& path);

/// Leaves out the locks and marks beside shards' files, which `x.shard-*` matches too.
std::vector<std::string> without_side_files(std::vector<std::string> paths);

/// An empty file beside a shard's own says that its last run has not done every layer. Other files get none. Failing to
/// write the mark is no reason to stop a run.
void set_unfinished(const std::string& path, bool is_unfinished);

/// A sentence that names those of `paths` which have the mark, or nothing if none has.
std::optional<std::string> describe_unfinished(std::span<const std::string> paths);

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
