// Joining entries that were made apart, where neither is known to be the later one. It touches no file.
#pragma once

#include <span>

#include <set>
#include "cache/cache.hpp"

namespace convtune {

/// One entry from two with the same key. Commutative, associative and idempotent.
///
/// Each provider's searches and candidates come whole from one side, by a total order: versions that are in
/// `installed`, newer versions, a valid candidate, a wider search, a narrower interval. A configuration that either
/// side found wrong at the chosen versions is wrong in the outcome.
CacheEntry join_entries(const CacheEntry& a, const CacheEntry& b, std::span<const ProviderInfo> installed);

/// Joins the entry with the one that `contents` has for its key. Its `line` is copied where it can be, so that keys
/// added by a later version survive. Returns whether they had a provider at different versions, of which one is now
/// dropped.
bool join_into(CacheContents& contents, const CacheEntry& entry, std::string_view line,
               std::span<const ProviderInfo> installed);

struct MergeTally {
  std::size_t held = 0;          ///< entries that the output had before
  std::set<CacheKey> disputed;   ///< had a provider at several versions
  std::set<CacheKey> overruled;  ///< were in the output already, and lack a measurement that an input has
};

/// Joins every entry of `inputs` into `joined`. With `replace`, an entry of `joined` first gives way to an input's.
MergeTally join_caches(CacheContents& joined, std::span<const Cache> inputs, std::span<const ProviderInfo> installed,
                       bool replace);

}  // namespace convtune
