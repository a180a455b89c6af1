#include "cache/contents.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cache/format.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

/// Without the byte order mark, carriage return and spaces that an editor, or git on Windows, may have added.
std::string_view bare_line(std::string_view line) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  constexpr std::string_view blanks = " \t\r";
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  const std::size_t first = line.find_first_not_of(blanks);
  return first == std::string_view::npos ? "" : line.substr(first, line.find_last_not_of(blanks) - first + 1);
}

[[noreturn]] void refuse_first_line(std::string_view line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF") || line.starts_with(std::string_view("{\0", 2))) {
    throw InputError("the file is in UTF-16, and a convtune cache is in UTF-8: convert it, or name another file");
  }
  if (line.starts_with(kBundleMagic))
    throw InputError("this is a bundle, which only libconvtune opens: name the cache that it was exported from");
  throw InputError(fmt::format("not a convtune cache, whose first line is {}: name another file", header_line()));
}

}  // namespace

void CacheContents::read(std::string text) {
  if (text.empty()) return;
  text_bytes_ += text.size();
  const std::string& kept = texts_.emplace_back(std::move(text));
  std::vector<std::string_view> lines = split(kept, '\n');
  if (kept.ends_with('\n')) lines.pop_back();
  for (const std::string_view line : lines) {
    ++lines_;
    read_line(bare_line(line));
  }
}

void CacheContents::read_line(std::string_view line) {
  if (line.empty()) return;
  if (auto key = has_header() ? peek_key(line) : std::nullopt) {
    index_line(std::move(*key), line);
    return;
  }
  const std::optional<std::int64_t> version = parse_header(line);
  if (!version && !has_header()) refuse_first_line(line);
  if (!version) {
    if (const auto entry = parse_line({line, lines_}, nullptr)) index_line(entry->key(), line);
  } else if (*version > kCacheFormatVersion) {
    throw InputError(
        fmt::format("the cache has format version {}, and convtune {} reads up to version {}: upgrade "
                    "convtune, or name another file",
                    *version, convtune::version(), kCacheFormatVersion));
  } else {
    if (has_header()) is_in_order_ = false;  // two caches, one after the other
    if (has_header() && *version <= stated_version_) return;
    header_ = line;
    stated_version_ = static_cast<int>(*version);
  }
}

void CacheContents::index_line(CacheKey key, std::string_view line) {
  if (!index_.empty() && key <= index_.rbegin()->first) is_in_order_ = false;
  Stored& stored = index_.try_emplace(index_.end(), std::move(key))->second;
  stored.lines.push_back({line, lines_});
  stored.entry.reset();
}

std::optional<CacheEntry> CacheContents::parse_line(const Line& line, const CacheKey* key) const {
  try {
    CacheEntry entry = parse_entry(line.text);
    if (key != nullptr && entry.key() != *key) throw InputError("it has two values for a part of its key");
    return entry;
  } catch (const InputError& error) {
    damaged_.push_back({line.number, std::string(line.text), error.what()});
    return std::nullopt;
  }
}

std::optional<CacheEntry> CacheContents::parse_last(const CacheKey& key, Stored& stored) const {
  for (; !stored.lines.empty(); stored.lines.pop_back()) {
    if (auto entry = parse_line(stored.lines.back(), &key)) return entry;
  }
  return std::nullopt;
}

const CacheEntry* CacheContents::find(const CacheKey& key) const {
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  Stored& stored = found->second;
  if (!stored.entry) {
    if (auto entry = parse_last(key, stored)) stored.entry = std::make_unique<CacheEntry>(std::move(*entry));
  }
  return stored.entry.get();
}

void CacheContents::for_each(const std::function<void(const CacheEntry&, std::string_view line)>& visit) const {
  for (auto& [key, stored] : index_) {
    if (const auto entry = parse_last(key, stored)) visit(*entry, stored.lines.back().text);
  }
}

std::vector<CacheKey> CacheContents::keys() const {
  std::vector<CacheKey> keys;
  for (const auto& [key, stored] : index_) {
    if (!stored.lines.empty()) keys.push_back(key);
  }
  return keys;
}

void CacheContents::erase(const CacheKey& key) {
  if (index_.erase(key) > 0) is_in_order_ = false;
}

int CacheContents::needed_version() const {
  int needed = kFirstCacheFormatVersion;
  for (const auto& [key, stored] : index_) {
    if (!stored.lines.empty()) needed = std::max(needed, format_version_for(key.problem));
  }
  return needed;
}

bool CacheContents::is_compact() const {
  return is_in_order_ && damaged_.empty() && (!has_header() || stated_version_ == needed_version());
}

std::string CacheContents::compact_text() const {
  const int needed = needed_version();
  std::string text = (needed == stated_version_ ? header_ : header_line(needed)) + '\n';
  text.reserve(text_bytes_ + 1);
  for (auto& indexed : index_) {
    std::vector<Line>& lines = indexed.second.lines;
    if (lines.size() > 1) std::erase_if(lines, [&](const Line& line) { return !parse_line(line, &indexed.first); });
    if (!lines.empty()) text.append(lines.back().text).push_back('\n');
  }
  return text;
}

}  // namespace convtune
