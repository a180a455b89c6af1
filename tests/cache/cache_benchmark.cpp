// How a cache's speed depends on its size, with entries made from the recorded H100 results.
#include <benchmark/benchmark.h>

#include <fstream>

#include "cache/cache.hpp"
#include "cache/format.hpp"
#include "formats/results/results_csv.hpp"
#include "formats/text/text_file.hpp"
#include "support/scratch.hpp"

namespace convtune {
namespace {

/// With versions as long as the real ones.
Search search_behind(const LayerResult& result) {
  std::set<std::string> names;
  for (const Measurement& candidate : result.candidates) names.insert(candidate.provider);
  Search search;
  for (const std::string& name : names) {
    const bool vendor = name.starts_with("cudnn");
    search.providers.push_back({name, vendor,
                                vendor ? Versions{{"cudnn", "9.19.0"}, {"cublas", "13.1.0"}, {"nvrtc", "13.0"}}
                                       : Versions{{name, "1.0123abcd"}, {"nvrtc", "13.0"}}});
  }
  return search;
}

/// The recorded layers in turn, each time round with a new batch size.
CacheEntry numbered_entry(std::size_t number) {
  static const std::vector<CacheEntry> recorded = [] {
    std::map<Problem, CacheEntry> distinct;
    for (LayerResult& result :
         parse_results(read_text_file(CONVTUNE_RESULTS "/core_fp16_nhwc.csv"), "core_fp16_nhwc.csv")) {
      result.layer.problem.n = 1;
      distinct[result.layer.problem] = make_entry(result, search_behind(result));
    }
    std::vector<CacheEntry> entries;
    for (const auto& [problem, entry] : distinct) entries.push_back(entry);
    return entries;
  }();
  CacheEntry entry = recorded[number % recorded.size()];
  entry.problem.n = static_cast<std::int64_t>(1 + number / recorded.size());
  return entry;
}

std::size_t size_in(const benchmark::State& state) { return static_cast<std::size_t>(state.range(0)); }

std::filesystem::path cache_file_of(std::size_t size) {
  static const Scratch scratch;
  std::filesystem::path path = scratch / std::to_string(size);
  if (std::filesystem::exists(path)) return path;
  std::ofstream file(path);
  file << header_line() << '\n';
  for (std::size_t i = 0; i < size; ++i) file << entry_line(numbered_entry(i)) << '\n';
  return path;
}

void open_cache(benchmark::State& state) {
  const auto path = cache_file_of(size_in(state));
  while (state.KeepRunning()) benchmark::DoNotOptimize(Cache::open(path));
  state.counters["file_MB"] = static_cast<double>(std::filesystem::file_size(path)) / 1e6;
}

/// Of 1000 keys spread over the cache.
void look_up(benchmark::State& state, bool has_been_asked) {
  const Cache cache = Cache::read(cache_file_of(size_in(state)));
  std::vector<std::pair<CacheKey, std::vector<ProviderInfo>>> questions;
  for (std::size_t i = 0; i < 1000; ++i) {
    const CacheEntry entry = numbered_entry(i * 7919 % size_in(state));
    auto& [key, providers] = questions.emplace_back(entry.key(), 0);
    for (const ProviderSearch& search : entry.searched) providers.push_back(search.provider);
    if (has_been_asked) cache.find(key);
  }
  for (std::size_t i = 0; state.KeepRunning(); ++i) {
    const auto& [key, providers] = questions[i % questions.size()];
    benchmark::DoNotOptimize(lookup(*cache.find(key), providers));
  }
}

void append_entry(benchmark::State& state) {
  const Scratch scratch;
  std::filesystem::copy_file(cache_file_of(size_in(state)), scratch / "cache");
  Cache cache = Cache::open(scratch / "cache");
  std::size_t number = size_in(state);
  cache.add(numbered_entry(number));  // which syncs the whole copy
  while (state.KeepRunning()) cache.add(numbered_entry(++number));
}

BENCHMARK(open_cache)->Arg(1000)->Arg(100'000)->Iterations(5)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(look_up, first, false)->Arg(1000)->Arg(100'000)->Iterations(1000)->Unit(benchmark::kMicrosecond);
BENCHMARK_CAPTURE(look_up, again, true)->Arg(1000)->Arg(100'000)->Iterations(100'000)->Unit(benchmark::kMicrosecond);
BENCHMARK(append_entry)->Arg(1000)->Arg(100'000)->Iterations(500)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace convtune
