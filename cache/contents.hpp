#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/entry.hpp"

namespace convtune {

struct DamagedLine {
  std::size_t number = 0;
  std::string text;
  std::string cause;
};

/// What the text of a cache file says. It touches no file.
///
/// Reading only indexes the lines by key. A line is parsed when its entry is asked for, so damage deep inside it shows
/// only then, and the key's earlier line, if there is one, takes its place.
class CacheContents {
 public:
  /// Reads further whole lines. Throws InputError, without the file's name, if they are no cache or a newer one.
  void read(std::string text);

  /// Null if there is none. The entry is kept, and lasts until its key is given another line or erased.
  const CacheEntry* find(const CacheKey& key) const;

  /// Calls `visit` with each entry and its line, sorted by key. It holds one entry at a time.
  void for_each(const std::function<void(const CacheEntry&, std::string_view line)>& visit) const;

  void erase(const CacheKey& key);

  /// Sorted, and with those whose damage has not shown yet.
  std::vector<CacheKey> keys() const;

  std::size_t text_bytes() const { return text_bytes_; }

  /// Those met so far.
  const std::vector<DamagedLine>& damaged() const { return damaged_; }
  bool has_header() const { return !header_.empty(); }

  /// The highest of its headers', or 0.
  int stated_version() const { return stated_version_; }
  /// The lowest that can hold every key.
  int needed_version() const;

  /// Whether compact_text would give the lines that were read.
  bool is_compact() const;

  /// A header of the needed version and each key's last line, sorted. Lines are copied, so keys added by a later
  /// version survive. Where a key has several lines they are all parsed, so that a damaged one neither displaces a good
  /// one nor vanishes.
  std::string compact_text() const;

 private:
  struct Line {
    std::string_view text;
    std::size_t number = 0;
  };
  struct Stored {
    std::vector<Line> lines;  ///< in the order read
    std::unique_ptr<CacheEntry> entry;
  };

  void read_line(std::string_view line);
  void index_line(CacheKey key, std::string_view line);
  std::optional<CacheEntry> parse_line(const Line& line, const CacheKey* key) const;
  std::optional<CacheEntry> parse_last(const CacheKey& key, Stored& stored) const;

  std::list<std::string> texts_;  ///< all that was read, which the lines point into
  std::string header_;
  int stated_version_ = 0;
  mutable std::map<CacheKey, Stored> index_;
  mutable std::vector<DamagedLine> damaged_;
  std::size_t lines_ = 0;
  std::size_t text_bytes_ = 0;
  bool is_in_order_ = true;
};

}  // namespace convtune
