// Caches that no search wrote.
#pragma once

#include "cache/format.hpp"
#include "cache/samples.hpp"
#include "runtime/runtime.hpp"

namespace convtune {

inline std::vector<ProviderInfo> providers_of(const Device& device, ProviderList list = make_providers) {
  Compiler compiler(device.capability, {});
  std::vector<ProviderInfo> all;
  for (const auto& provider : list(device, compiler)) all.push_back(provider->info());
  return all;
}

inline CacheEntry entry_on(const Device& device, const std::vector<ProviderInfo>& providers, const std::string& problem,
                           const std::vector<Measurement>& candidates) {
  LayerResult result = samples::result_of(candidates);
  result.layer.problem = parse_problem(problem).problem;
  result.environment = {device.name, device.multiprocessors};
  CacheEntry entry = make_entry(result, {providers});
  entry.candidates = candidates;
  return entry;
}

inline std::string cache_text_of(const std::vector<CacheEntry>& entries) {
  std::string text = header_line() + '\n';
  for (const CacheEntry& entry : entries) text += entry_line(entry) + '\n';
  return text;
}

inline Tuning tuning_of(const std::vector<CacheEntry>& entries, Cubins cubins = {}) {
  Tuning tuning{.cubins = std::move(cubins)};
  tuning.contents.read(cache_text_of(entries));
  return tuning;
}

inline Measurement found_wrong(Measurement candidate) {
  candidate.status = Status::wrong;
  return candidate;
}

}  // namespace convtune
