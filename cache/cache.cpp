#include "cache/cache.hpp"

#include <fmt/format.h>

#include <system_error>

#include "cache/format.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::string_view kDamagedSuffix = ".damaged";

}  // namespace

Cache::Cache(const std::filesystem::path& path) : path_(path) {
  if (path.empty()) throw InputError("the cache's path is empty: name a file");
  const FileDescriptor lock = lock_for_reading(path_);
  catch_up();
}

Cache Cache::open(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_other(path, ignored)) {
    throw InputError(fmt::format("{}: a cache must be a regular file: name another", path.string()));
  }
  Cache cache(path);
  check_writable(path);
  return cache;
}

Cache Cache::read(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!path.empty() && std::filesystem::status(path, ignored).type() == std::filesystem::file_type::not_found) {
    throw InputError(
        fmt::format("{}: no such cache: write one with `convtune tune`, or name another file", path.string()));
  }
  return Cache(path);
}

void Cache::catch_up() {
  const GrowingFile::News news = file_.read(path_);
  if (news.from_start) contents_ = {};
  const std::size_t known = contents_.damaged().size();
  try {
    contents_.read(news.text);
  } catch (const InputError& error) {
    file_ = {};  // so that the next look refuses the file too
    throw InputError(fmt::format("{}: {}", path_.string(), error.what()));
  }
  for (const DamagedLine& line : std::span(contents_.damaged()).subspan(known)) {
    const std::string warning =
        fmt::format("{}:{}: damaged line skipped ({}); `convtune tune` moves it to {}", path_.string(), line.number,
                    line.cause, beside(path_, kDamagedSuffix).string());
    if (warned_.insert(warning).second) warnings_.push_back(warning);
  }
}

void Cache::add(const CacheEntry& entry) {
  const FileDescriptor lock = lock_for_writing(path_);
  catch_up();
  const CacheEntry* older = find(entry.key());
  const std::string line = entry_line(older ? merge_entries(*older, entry) : entry) + '\n';
  if (contents_.has_header()) {
    append_lines(path_, line);
  } else {
    // By rename, since a torn header would make the file no cache.
    replace_durably(path_, header_line() + '\n' + line);
  }
  catch_up();
}

void Cache::compact() {
  {
    // A first look, so that a run which changes nothing does not even create the lock file.
    const FileDescriptor lock = lock_for_reading(path_);
    catch_up();
    if (contents_.is_compact()) return;
  }
  const FileDescriptor lock = lock_for_writing(path_);
  file_ = {};  // what is written must come from the file as it is now, edits by hand included
  catch_up();
  if (contents_.is_compact()) return;
  std::string damaged;
  for (const DamagedLine& line : contents_.damaged()) damaged.append(line.text).push_back('\n');
  if (!damaged.empty()) append_lines(beside(path_, kDamagedSuffix), damaged);
  replace_durably(path_, contents_.compact_text());
}

}  // namespace convtune
