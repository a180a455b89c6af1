#include "cache/contents.hpp"

#include <fmt/format.h>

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
  throw InputError(fmt::format("not a convtune cache, whose first line is {}: name another file", header_line()));
}

}  // namespace

void CacheContents::read(std::string_view text) {
  std::vector<std::string_view> lines = split(text, '\n');
  if (text.ends_with('\n')) lines.pop_back();
  for (const std::string_view line : lines) {
    ++lines_;
    read_line(bare_line(line));
  }
}

void CacheContents::read_line(std::string_view line) {
  if (line.empty()) return;
  const std::optional<std::int64_t> version = parse_header(line);
  if (!version && !has_header()) refuse_first_line(line);
  if (!version) {
    read_entry(line);
  } else if (*version > kCacheFormatVersion) {
    throw InputError(
        fmt::format("the cache has format version {}, and convtune {} reads up to version {}: upgrade "
                    "convtune, or name another file",
                    *version, convtune::version(), kCacheFormatVersion));
  } else if (has_header()) {
    is_compact_ = false;  // two caches, one after the other
  } else {
    header_ = line;
  }
}

void CacheContents::read_entry(std::string_view line) {
  try {
    CacheEntry entry = parse_entry(line);
    CacheKey key = entry.key();
    if (!stored_.empty() && key <= stored_.rbegin()->first) is_compact_ = false;
    stored_.insert_or_assign(std::move(key), Stored{std::move(entry), std::string(line)});
  } catch (const InputError& error) {
    damaged_.push_back({lines_, std::string(line), error.what()});
    is_compact_ = false;
  }
}

const CacheEntry* CacheContents::find(const CacheKey& key) const {
  const auto found = stored_.find(key);
  return found == stored_.end() ? nullptr : &found->second.entry;
}

std::vector<CacheEntry> CacheContents::entries() const {
  std::vector<CacheEntry> entries;
  entries.reserve(stored_.size());
  for (const auto& [key, stored] : stored_) entries.push_back(stored.entry);
  return entries;
}

std::string CacheContents::compact_text() const {
  std::string text = header_ + '\n';
  for (const auto& [key, stored] : stored_) text.append(stored.line).push_back('\n');
  return text;
}

}  // namespace convtune
