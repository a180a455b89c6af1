// What a search takes from a cache's entry, and what it leaves there. All of it is pure.
#pragma once

#include "cache/entry.hpp"
#include "tuner/search.hpp"

namespace convtune {

/// The search, as a cache describes it.
Search request_of(const SearchOptions& options);

/// The entry's fresh candidates as `search` would return them, whether or not it covers the request.
LayerResult recall(const CacheEntry& entry, const Layer& layer, const SearchOptions& options);

Precedent precedent_in(const CacheEntry& entry, const SearchOptions& options);

/// Whether the entry also holds the best of what the limits exclude.
bool knows_excluded(const CacheEntry& entry, const SearchOptions& options);

/// What to add for a result of `search`, given the cache's `older` entry or null. Nothing if the time ran out, or no
/// candidate was checked. What the limits exclude is not made selectable, so a lookup that states no limits gives the
/// search's own choice, unless `older` had searched more widely.
std::optional<CacheEntry> entry_for(LayerResult result, const SearchOptions& options, const CacheEntry* older);

}  // namespace convtune
