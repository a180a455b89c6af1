#include "kernels/disk_cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/error.hpp"
#include "core/files.hpp"

namespace convtune {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kKernelSuffix = ".kernel";
constexpr std::size_t kDigestLength = 16;
constexpr int kTrimsPerFill = 16;

fs::path path_from_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

std::string digest(std::string_view bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

fs::path default_kernel_cache_folder() {
  if (auto folder = path_from_environment("CONVTUNE_KERNEL_CACHE"); !folder.empty()) return folder;
  if (const auto caches = path_from_environment("XDG_CACHE_HOME"); !caches.empty()) return caches / "convtune/kernels";
  if (const auto home = path_from_environment("HOME"); !home.empty()) return home / ".cache/convtune/kernels";
  return {};
}

DiskCache::DiskCache(fs::path folder, std::int64_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

fs::path DiskCache::path_of(std::string_view key) const { return folder_ / digest(key).append(kKernelSuffix); }

std::optional<std::string> DiskCache::load(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  std::string contents;
  try {
    contents = read_file(path_of(key));
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (contents.size() < key.size() + kDigestLength || !contents.starts_with(key)) return std::nullopt;
  std::string binary = contents.substr(key.size() + kDigestLength);
  if (contents.compare(key.size(), kDigestLength, digest(binary)) != 0) return std::nullopt;
  std::error_code ignored;
  fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), ignored);
  return binary;
}

void DiskCache::store(std::string_view key, std::string_view binary) {
  if (folder_.empty()) return;
  try {
    fs::create_directories(folder_);
    const std::string contents = fmt::format("{}{}{}", key, digest(binary), binary);
    replace_file(path_of(key), contents);
    bytes_until_trim_ -= std::ssize(contents);
    if (bytes_until_trim_ < 0) {
      bytes_until_trim_ = limit_bytes_ / kTrimsPerFill;
      drop_least_recently_used();
    }
  } catch (const std::runtime_error&) {
    return;  // the kernel is compiled again next time
  }
}

void DiskCache::drop_least_recently_used() const {
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  std::error_code gone;  // another process may be trimming too
  for (const auto& file : fs::directory_iterator(folder_)) {
    if (file.path().extension() == kKernelSuffix) files.emplace_back(file.last_write_time(gone), file.path());
  }
  std::ranges::sort(files, std::greater{});
  std::int64_t room_bytes = limit_bytes_ - limit_bytes_ / kTrimsPerFill;
  for (const auto& [time, path] : files) {
    const auto bytes = fs::file_size(path, gone);
    room_bytes -= gone ? 0 : static_cast<std::int64_t>(bytes);
    if (room_bytes < 0) fs::remove(path, gone);
  }
}

}  // namespace convtune
