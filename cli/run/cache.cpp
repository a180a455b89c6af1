#include "cli/run/cache.hpp"

#include <fmt/format.h>

#include "cli/messages.hpp"
#include "core/error.hpp"
#include "tuner/caching.hpp"
#include "tuner/trial.hpp"

namespace convtune {

RunCache::RunCache(const std::string& path, const std::optional<std::string>& whole)
    : path_(path), cache_(Cache::open(path)), is_shard_(whole.has_value()) {
  if (whole && std::filesystem::is_regular_file(*whole)) whole_ = Cache::read(*whole);
}

const CacheEntry* RunCache::find(const Layer& layer, const Crew& crew) {
  const CacheKey key = make_key(layer.problem, crew.environment, crew.search.l2);
  if (whole_ && cache_.find(key) == nullptr) {
    if (const CacheEntry* merged = whole_->find(key)) cache_.add(*merged);
  }
  return cache_.find(key);
}

void RunCache::add(const LayerResult& result, const Crew& crew) {
  const auto entry = entry_for(result, crew.search, find(result.layer, crew));
  if (!entry) return;
  cache_.add(*entry, result.objective);

  const CacheEntry* stored = cache_.find(entry->key());
  if (stored == nullptr || !covers(*stored, request_of(crew.search))) return;
  const LayerResult hit = recall(*stored, result.layer, crew.search);
  const Measurement* chosen = find_role(result.candidates, Role::winner);
  const Measurement* cached = find_role(hit.candidates, Role::winner);
  if (chosen != nullptr && cached != nullptr && id_of(*chosen) != id_of(*cached)) {
    print_line("note: {}: with what a wider search left in it, the cache answers {} {}", result.layer.name,
               cached->provider, cached->config);
  }
}

void RunCache::finish() {
  if (is_shard_ && !std::filesystem::exists(path_)) {
    cache_.rewrite([](CacheContents& /*unchanged*/) {});
    return;
  }
  try {
    cache_.compact();
  } catch (const InputError& error) {  // another user's file in a sticky folder can be appended to, but not replaced
    print_line("warning: {}. The cache has every entry, but is left unsorted", error.what());
  }
}

void RunCache::print_warnings() {
  for (; warned_ < cache_.warnings().size(); ++warned_) print_line("warning: {}", cache_.warnings()[warned_]);
}

}  // namespace convtune
