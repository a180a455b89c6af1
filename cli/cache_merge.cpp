#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cache/merge.hpp"
#include "cache/shards.hpp"
#include "cli/cache_common.hpp"
#include "cli/entry.hpp"
#include "core/error.hpp"
#include "report/table.hpp"

namespace convtune {
namespace {

struct CacheMergeOptions {
  std::vector<std::string> inputs;
  std::string output;
};

ExitStatus report_missing_shards(const std::vector<MissingShards>& runs) {
  for (const MissingShards& run : runs) {
    print_error(fmt::format("{} of {} shards missing: {}{}: run {} again, and merge again", run.count, run.of,
                            fmt::join(run.names, ", "), run.count > std::ssize(run.names) ? " and more" : "",
                            run.count == 1 ? "it" : "them"));
  }
  return runs.empty() ? ExitStatus::done : ExitStatus::failed;
}

ExitStatus merge_caches(const CacheMergeOptions& options) {
  if (options.output == "-") throw InputError("--output takes a file's name");
  Cache output = Cache::open(options.output);
  std::vector<std::string> present;
  std::vector<std::string> absent;
  // All are read before the output is locked: it may be one of them, or another merge's input.
  std::vector<Cache> inputs;
  for (const std::string& path : options.inputs) {
    std::error_code ignored;
    const bool is_absent_shard = is_shard_name(path) && !std::filesystem::exists(path, ignored);
    (is_absent_shard ? absent : present).push_back(path);
    if (!is_absent_shard) inputs.push_back(Cache::read(path));
  }

  const std::vector<ProviderInfo> installed = installed_providers();
  std::size_t held = 0;
  std::set<CacheKey> disputed;
  output.rewrite([&](CacheContents& joined) {
    held = joined.keys().size();
    for (const Cache& input : inputs) {
      input.contents().for_each([&](const CacheEntry& entry, std::string_view line) {
        if (join_into(joined, entry, line, installed)) disputed.insert(entry.key());
      });
    }
  });
  for (const Cache& input : inputs) report_damage(input);
  report_damage(output);
  if (!disputed.empty()) {
    fmt::print(stderr, "note: {} had a provider at several versions: the installed one is kept, or else the newest\n",
               count_entries(disputed.size()));
  }
  fmt::print(stderr, "Merged {} {} into {}, which holds {}{}.\n", inputs.size(),
             inputs.size() == 1 ? "cache" : "caches", printable(options.output),
             count_entries(output.contents().keys().size()), held > 0 ? fmt::format(" and held {} before", held) : "");
  return report_missing_shards(find_missing_shards(present, absent));
}

}  // namespace

void add_cache_merge(CLI::App& cache, Action& action) {
  const auto options = std::make_shared<CacheMergeOptions>();
  CLI::App& command = *cache.add_subcommand("merge", "Join caches, such as a run's shards, in any order");
  command.add_option("CACHE", options->inputs, "The caches to read")->type_name("FILE")->required();
  command.add_option("-o,--output", options->output, "The cache to write. What it holds already is merged too")
      ->type_name("FILE")
      ->required();
  command.footer(R"(Examples:
  convtune cache merge convtune-cache.jsonl h100.jsonl -o all.jsonl

Exit status 1 if one of the shards x.shard-I-of-N.jsonl is missing; the others are still merged.)");
  command.callback([options, &action] { action = [options] { return merge_caches(*options); }; });
}

}  // namespace convtune
