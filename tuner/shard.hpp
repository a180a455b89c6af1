// One process's part in a run that is spread over many.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace convtune {

struct Shard {
  int index = 0;
  int count = 1;
  int local_rank = 0;  ///< among the launcher's processes on this machine

  bool operator==(const Shard&) const = default;
};

/// As getenv.
using VariableLookup = std::function<const char*(const char*)>;

/// Reads the value of --shard: `I/N`, or `auto` to ask the launcher's variables. The ranks inside the tasks of a Slurm
/// array are numbered through. Throws InputError.
Shard parse_shard(std::string_view text, const VariableLookup& lookup);

/// `x.jsonl` gives `x.shard-0-of-4.jsonl`.
std::filesystem::path shard_path(const std::filesystem::path& path, const Shard& shard);

}  // namespace convtune
