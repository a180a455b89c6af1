// The file operations under the cache: locking, durable appends, and reading only what is new.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/files.hpp"

namespace convtune {

/// `path` with `suffix` added, beside the real file if `path` is a symbolic link.
std::filesystem::path beside(const std::filesystem::path& path, std::string_view suffix);

/// Waits for the exclusive lock on `<path>.lock`, and holds it while the result lives.
[[nodiscard]] FileDescriptor lock_for_writing(const std::filesystem::path& path);

/// Waits until no writer holds the lock. Creates nothing, and goes without a lock if there is none to be had.
[[nodiscard]] FileDescriptor lock_for_reading(const std::filesystem::path& path);

/// Appends whole lines, after ending a torn last one, and syncs them. On failure the file is cut back to what it was.
void append_lines(const std::filesystem::path& path, std::string_view lines);

/// replace_file, and the rename is synced too. The caller holds the lock, so any other draft of `path` is a dead
/// process's, and is removed.
void replace_durably(const std::filesystem::path& path, std::string_view contents);

/// Follows a file of lines that is appended to, and now and then replaced, so that a look costs only what is new.
class GrowingFile {
 public:
  struct News {
    bool from_start = false;  ///< what was read before no longer holds
    std::string text;
  };

  /// A missing file is empty. Throws InputError if the file cannot be read.
  /// Before a large file is read whole, `check_start` sees its first bytes, and may throw.
  News read(const std::filesystem::path& path, const std::function<void(std::string)>& check_start);

 private:
  bool continues_in(const FileDescriptor& file) const;

  FileDescriptor file_;  ///< held open, so that no other file can take its inode number
  std::int64_t offset_ = 0;
  std::string tail_;  ///< the bytes before `offset_`, which show whether the file was overwritten in place
};

}  // namespace convtune
