#include <fmt/format.h>

#include "cache/merge.hpp"
#include "cache/shards.hpp"
#include "cli/cache/common.hpp"
#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "core/error.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

struct CacheMergeOptions {
  std::vector<std::string> inputs;
  std::string output;
  bool replace = false;
};

ExitStatus report_missing_shards(const std::vector<MissingShards>& runs) {
  for (const MissingShards& run : runs) {
    print_error(
        fmt::format("{}: run {} again, and merge again", describe_missing(run), run.count == 1 ? "it" : "them"));
  }
  return runs.empty() ? ExitStatus::done : ExitStatus::failed;
}

ExitStatus merge_caches(const CacheMergeOptions& options) {
  if (options.output == "-") throw InputError("--output takes a file's name");
  Cache output = Cache::open(options.output);
  std::vector<std::string> present;
  std::vector<std::string> absent;
  // Asked first, since a shard may finish after it is read.
  const auto unfinished = describe_unfinished(options.inputs);
  // All are read before the output is locked: it may be one of them, or another merge's input.
  std::vector<Cache> inputs;
  for (const std::string& path : without_side_files(options.inputs)) {
    std::error_code ignored;
    const bool is_absent_shard = is_shard_name(path) && !std::filesystem::exists(path, ignored);
    (is_absent_shard ? absent : present).push_back(path);
    if (!is_absent_shard) inputs.push_back(Cache::read(path));
  }

  MergeTally tally;
  output.rewrite(
      [&](CacheContents& joined) { tally = join_caches(joined, inputs, installed_providers(), options.replace); });
  const auto& [held, disputed, overruled] = tally;
  for (const Cache& input : inputs) report_damage(input);
  report_damage(output);
  if (!disputed.empty()) {
    print_line("note: {} had a provider at several versions: the installed one is kept, or else the newest",
               count_entries(disputed.size()));
  }
  if (!overruled.empty()) {
    print_line(
        "note: for {} that {} held already, an input's times were not taken. After a --retune, merge with --replace",
        count_entries(overruled.size()), options.output);
  }
  print_line("Merged {} into {}, which holds {}{}.", count_of(inputs.size(), "cache"), options.output,
             count_entries(output.contents().keys().size()), held > 0 ? fmt::format(" and held {} before", held) : "");
  if (unfinished) print_line("warning: {}. Finish or resume the run, and merge again", *unfinished);
  return report_missing_shards(find_missing_shards(present, absent));
}

}  // namespace

void add_cache_merge(CLI::App& cache, Action& action) {
  CLI::App& command = *cache.add_subcommand("merge", "Join caches, such as a run's shards, in any order");
  CacheMergeOptions& options = run_if_chosen(command, action, merge_caches);
  command.add_option("CACHE", options.inputs, "The caches to read")->type_name("FILE")->required();
  command.add_option("-o,--output", options.output, "The cache to write. What it holds already is merged too")
      ->type_name("FILE")
      ->required();
  command.add_flag("--replace", options.replace,
                   "Let the inputs' entries replace those of the output, as after a --retune");
  command.footer(R"(Examples:
  convtune cache merge convtune-cache.jsonl h100.jsonl -o all.jsonl
  convtune cache merge h100.jsonl -o all.jsonl --replace

Exit status 1 if one of the shards x.shard-I-of-N.jsonl is missing; the others are still merged.
A shard that has not done every layer gives a warning.)");
}

}  // namespace convtune
