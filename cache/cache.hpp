#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cache/contents.hpp"
#include "cache/entry.hpp"
#include "cache/growing_file.hpp"

namespace convtune {

inline constexpr std::string_view kDefaultCacheName = "convtune-cache.jsonl";

/// A cache file, which any number of processes may read and write at once. One object serves one thread. A file that
/// is no cache, or has a newer format, gives an InputError and is left untouched.
class Cache {
 public:
  /// For tuning. A missing file is an empty cache, and nothing is created until the first `add`. Throws now if the
  /// file could not be written then.
  static Cache open(const std::filesystem::path& path);

  /// For reading only, which works in a read-only folder. A missing file is an InputError.
  static Cache read(const std::filesystem::path& path);

  /// Null if there is none. The pointer lasts until the next `add` or `compact`.
  const CacheEntry* find(const CacheKey& key) const { return contents_.find(key); }

  /// Sorted by key.
  std::vector<CacheEntry> entries() const;

  const CacheContents& contents() const { return contents_; }

  /// One for each damaged line met so far, opening with `file:line:`. Any other call may append more.
  const std::vector<std::string>& warnings() const;

  /// Merges `entry` with the file's entry for its key (see merge_entries) and appends the outcome. It is on the disk
  /// when this returns. If it needs a higher version than the file states, the file is rewritten as by `compact`.
  void add(const CacheEntry& entry, Objective objective = Objective::device);

  /// Leaves one line a key, sorted, other processes' entries included, and moves damaged lines to `<path>.damaged`.
  /// Does not touch a file that is already so.
  void compact();

  /// As `compact`, but first lets `edit` change the contents, under the lock. The file changes at once or not at all. A
  /// missing file is created, with a header only if `edit` adds nothing.
  void rewrite(const std::function<void(CacheContents&)>& edit);

 private:
  explicit Cache(const std::filesystem::path& path);

  /// Takes in what has been written since the last look. The caller holds the lock.
  void catch_up();

  /// `rewrite`, for a caller that holds the lock.
  void rewrite_locked(const std::function<void(CacheContents&)>& edit);

  /// Drops the contents, but not their warnings.
  void forget();

  std::filesystem::path path_;
  GrowingFile file_;
  CacheContents contents_;
  mutable std::vector<std::string> warnings_;
  mutable std::set<std::string> warned_;
  mutable std::size_t damaged_seen_ = 0;
};

}  // namespace convtune
