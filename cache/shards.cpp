#include "cache/shards.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <map>
#include <set>

#include "core/text.hpp"

namespace convtune {
namespace {

constexpr std::string_view kShardMark = ".shard-";
constexpr const char* kUnfinishedSuffix = ".unfinished";

struct ShardedRun {
  std::string stem;
  std::int64_t count = 0;
  std::string extension;

  auto operator<=>(const ShardedRun&) const = default;
};

struct NamedShard {
  ShardedRun run;
  std::int64_t index = 0;
};

bool has_side_suffix(std::string_view path) { return path.ends_with(".lock") || path.ends_with(kUnfinishedSuffix); }

std::optional<NamedShard> shard_named_by(const std::filesystem::path& path) {
  const std::string name = path.filename();
  const std::size_t mark = name.rfind(kShardMark);
  if (mark == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(name).substr(mark + kShardMark.size());
  const std::string_view numbers = rest.substr(0, rest.find('.'));
  const std::string_view extension = rest.substr(numbers.size());
  const auto words = split(numbers, '-');
  if (words.size() != 3 || words[1] != "of" || has_side_suffix(extension)) return std::nullopt;
  const auto index = to_integer(words[0]);
  const auto count = to_integer(words[2]);
  if (!index || !count || *index >= *count) return std::nullopt;
  return NamedShard{{name.substr(0, mark), *count, std::string(extension)}, *index};
}

}  // namespace

std::string shard_name(std::string_view stem, std::int64_t index, std::int64_t count, std::string_view extension) {
  return fmt::format("{}{}{}-of-{}{}", stem, kShardMark, index, count, extension);
}

bool is_shard_name(const std::filesystem::path& path) { return shard_named_by(path).has_value(); }

std::vector<std::string> without_side_files(std::vector<std::string> paths) {
  std::erase_if(paths, [](const std::string& path) {
    return has_side_suffix(path) && is_shard_name(path.substr(0, path.rfind('.')));
  });
  return paths;
}

void set_unfinished(const std::string& path, bool is_unfinished) {
  if (!is_shard_name(path)) return;
  std::error_code ignored;
  if (is_unfinished) {
    std::ofstream(path + kUnfinishedSuffix, std::ios::app).close();
  } else {
    std::filesystem::remove(path + kUnfinishedSuffix, ignored);
  }
}

std::optional<std::string> describe_unfinished(std::span<const std::string> paths) {
  std::set<std::string> marked;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (is_shard_name(path) && std::filesystem::exists(path + kUnfinishedSuffix, ignored)) marked.insert(path);
  }
  if (marked.empty()) return std::nullopt;
  return fmt::format("{} not done every layer: {}", marked.size() == 1 ? "a shard has" : "shards have",
                     fmt::join(marked, ", "));
}

std::string describe_missing(const MissingShards& run) {
  return fmt::format("{} of {} shards missing: {}{}", run.count, run.of, fmt::join(run.names, ", "),
                     run.count > std::ssize(run.names) ? " and more" : "");
}

std::vector<MissingShards> find_missing_shards(std::span<const std::string> present,
                                               std::span<const std::string> absent) {
  std::map<ShardedRun, std::set<std::int64_t>> runs;
  for (const std::string& path : present) {
    if (const auto shard = shard_named_by(path)) runs[shard->run].insert(shard->index);
  }
  for (const std::string& path : absent) {
    if (const auto shard = shard_named_by(path)) runs.try_emplace(shard->run);
  }
  std::vector<MissingShards> all;
  for (const auto& [run, indices] : runs) {
    MissingShards missing{.count = run.count - std::ssize(indices), .of = run.count};
    for (std::int64_t i = 0; i < run.count && missing.names.size() < kMostShardsNamed; ++i) {
      if (indices.contains(i)) continue;
      missing.names.push_back(shard_name(run.stem, i, run.count, run.extension));
    }
    if (missing.count > 0) all.push_back(std::move(missing));
  }
  return all;
}

}  // namespace convtune
