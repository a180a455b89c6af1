// Joining entries that were made apart, where neither is known to be the later one. All of it is pure.
#pragma once

#include <span>

#include "cache/entry.hpp"

namespace convtune {

/// One entry from two with the same key. Commutative, associative and idempotent.
///
/// Each provider's searches and candidates come whole from one side, by a total order: versions that are in
/// `installed`, newer versions, a valid candidate, a wider search, a narrower interval. A configuration that either
/// side found wrong at the chosen versions is wrong in the outcome.
CacheEntry join_entries(const CacheEntry& a, const CacheEntry& b, std::span<const ProviderInfo> installed);

}  // namespace convtune
