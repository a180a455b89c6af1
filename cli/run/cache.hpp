#pragma once

#include "cache/cache.hpp"
#include "tuner/crew.hpp"

namespace convtune {

/// The cache that `tune` reads and extends.
class RunCache {
 public:
  /// For a shard, `path` is its own cache and `whole` the one that the shards are merged into, which is only read and
  /// need not exist. Throws InputError.
  RunCache(const std::string& path, const std::optional<std::string>& whole);

  /// Null if there is none. A shard first copies what only the whole cache has. The pointer lasts until the next call.
  const CacheEntry* find(const Layer& layer, const Crew& crew);

  /// Takes a result of `search`, unless it is not worth keeping.
  void add(const LayerResult& result, const Crew& crew);

  /// Sorts the file. A shard's is created if it is missing, so that `merge` sees that the shard has run.
  void finish();

  /// Those that are new since the last call.
  void print_warnings();

 private:
  std::string path_;
  Cache cache_;
  bool is_shard_;
  std::optional<Cache> whole_;
  std::size_t warned_ = 0;
};

}  // namespace convtune
