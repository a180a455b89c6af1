#include "cache/cache.hpp"

#include <fmt/format.h>

#include <system_error>

#include "cache/format.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::string_view kDamagedSuffix = ".damaged";

// Up to this size, parsing every line is too quick to notice, so a writer finds all damage and not only what it meets.
constexpr std::size_t kFullyCheckedBytes = 8 << 20;

void check_if_small(const CacheContents& contents) {
  if (contents.text_bytes() <= kFullyCheckedBytes) contents.for_each([](const CacheEntry&, std::string_view) {});
}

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
  check_if_small(cache.contents_);
  return cache;
}

Cache Cache::read(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!path.empty() && std::filesystem::status(path, ignored).type() == std::filesystem::file_type::not_found) {
    throw InputError(
        fmt::format("{}: no such cache: write one with `convtune tune`, or name another file", path.string()));
  }
  Cache cache(path);
  cache.file_ = {};  // which closes it: a merge may read more caches than a process may hold open
  return cache;
}

std::vector<CacheEntry> Cache::entries() const {
  std::vector<CacheEntry> entries;
  contents_.for_each([&](const CacheEntry& entry, std::string_view /*line*/) { entries.push_back(entry); });
  return entries;
}

const std::vector<std::string>& Cache::warnings() const {
  for (; damaged_seen_ < contents_.damaged().size(); ++damaged_seen_) {
    const DamagedLine& line = contents_.damaged()[damaged_seen_];
    const std::string warning =
        fmt::format("{}:{}: damaged line skipped ({}); `convtune tune` or `cache prune` moves it to {}", path_.string(),
                    line.number, line.cause, beside(path_, kDamagedSuffix).string());
    if (warned_.insert(warning).second) warnings_.push_back(warning);
  }
  return warnings_;
}

void Cache::forget() {
  warnings();
  contents_ = {};
  damaged_seen_ = 0;
}

void Cache::catch_up() {
  const auto read_into = [&](CacheContents& contents, std::string text) {
    try {
      contents.read(std::move(text));
    } catch (const InputError& error) {
      file_ = {};  // so that the next look refuses the file too
      throw InputError(fmt::format("{}: {}", path_.string(), error.what()));
    }
  };
  GrowingFile::News news = file_.read(path_, [&](std::string start) {
    CacheContents trial;
    read_into(trial, std::move(start));
  });
  if (news.from_start) forget();
  read_into(contents_, std::move(news.text));
}

void Cache::add(const CacheEntry& entry, Objective objective) {
  const FileDescriptor lock = lock_for_writing(path_);
  catch_up();
  const CacheEntry* older = find(entry.key());
  const std::string line = entry_line(older ? merge_entries(*older, entry, objective) : entry) + '\n';
  const int version = format_version_for(entry.problem);
  if (version <= contents_.stated_version()) {
    append_lines(path_, line);
  } else if (is_irreplaceable(path_)) {
    append_lines(path_, header_line(version) + '\n' + line);  // a later header stops an older reader too
  } else {
    // By rename: a torn header would make the file no cache, and no reader may see the entry under an older one.
    rewrite_locked([&](CacheContents& contents) { contents.read(line); });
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
  // Reading afresh forgets what damage has shown, so its lines are looked at again.
  std::vector<CacheKey> suspects;
  for (const DamagedLine& line : contents_.damaged()) {
    if (auto key = peek_key(line.text)) suspects.push_back(std::move(*key));
  }
  rewrite([&](const CacheContents& contents) {
    for (const CacheKey& key : suspects) contents.find(key);
  });
}

void Cache::rewrite(const std::function<void(CacheContents&)>& edit) {
  const FileDescriptor lock = lock_for_writing(path_);
  rewrite_locked(edit);
}

void Cache::rewrite_locked(const std::function<void(CacheContents&)>& edit) {
  file_ = {};  // what is written must come from the file as it is now, edits by hand included
  catch_up();
  file_ = {};  // and the contents now part from the file
  const std::size_t file_bytes = contents_.text_bytes();
  if (!contents_.has_header()) contents_.read(header_line());
  edit(contents_);
  if (contents_.is_compact() && contents_.text_bytes() == file_bytes) return;
  const std::string text = contents_.compact_text();
  std::string damaged;
  for (const DamagedLine& line : contents_.damaged()) damaged.append(line.text).push_back('\n');
  if (!damaged.empty()) append_lines(beside(path_, kDamagedSuffix), damaged);
  replace_durably(path_, text);
}

}  // namespace convtune
