#pragma once

#include <cstddef>
#include <map>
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
class CacheContents {
 public:
  /// Reads further whole lines. Throws InputError, without the file's name, if they are no cache or a newer one.
  void read(std::string_view text);

  const CacheEntry* find(const CacheKey& key) const;
  std::vector<CacheEntry> entries() const;
  const std::vector<DamagedLine>& damaged() const { return damaged_; }
  bool has_header() const { return !header_.empty(); }

  /// Whether compact_text would give the lines that were read.
  bool is_compact() const { return is_compact_; }

  /// The header and each key's last line, sorted. Lines are copied, so keys added by a later version survive.
  std::string compact_text() const;

 private:
  struct Stored {
    CacheEntry entry;
    std::string line;
  };

  void read_line(std::string_view line);
  void read_entry(std::string_view line);

  std::string header_;
  std::map<CacheKey, Stored> stored_;
  std::vector<DamagedLine> damaged_;
  std::size_t lines_ = 0;
  bool is_compact_ = true;
};

}  // namespace convtune
