#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace convtune {

/// FNV-1a as 16 hexadecimal digits: the same in every build, unlike std::hash.
std::string digest(std::string_view bytes);

/// $CONVTUNE_KERNEL_CACHE, else convtune/kernels in the user's cache folder; empty if the user has none.
std::filesystem::path default_kernel_cache_folder();

/// Compiled kernels on disk, shared between threads and processes. A file holds its whole key and a checksum, so a
/// collision or damage is a miss. It only saves time: a folder that cannot be written is no error.
class DiskCache {
 public:
  static constexpr std::int64_t kDefaultLimitBytes = std::int64_t{512} << 20;

  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder, std::int64_t limit_bytes = kDefaultLimitBytes);

  std::optional<std::string> load(std::string_view key) const;
  void store(std::string_view key, std::string_view binary);

 private:
  std::filesystem::path path_of(std::string_view key) const;
  void drop_least_recently_used() const;

  std::filesystem::path folder_;
  std::int64_t limit_bytes_;
  std::atomic<std::int64_t> bytes_until_trim_ = 0;
};

}  // namespace convtune
