#include <fmt/format.h>

#include "cache/freshness.hpp"
#include "cli/cache/common.hpp"
#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "report/terminal/listing.hpp"

namespace convtune {
namespace {

ExitStatus list_cache(const std::string& path) {
  const Cache cache = Cache::read(path);
  const std::vector<ProviderInfo> installed = installed_providers();
  std::vector<LayerResult> results;
  std::size_t stale = 0;
  cache.contents().for_each([&](const CacheEntry& entry, std::string_view /*line*/) {
    results.push_back(to_result(entry));
    if (!describe_stale(entry, installed).empty()) ++stale;
  });
  report_damage(cache);
  if (results.empty()) print_line("{} has no entries", path);
  print_output(format_listing(results));
  if (stale > 0) {
    print_line("note: wholly or partly stale here: {}. `convtune cache prune --stale --dry-run` says why",
               count_entries(stale));
  }
  return ExitStatus::done;
}

}  // namespace

void add_cache_list(CLI::App& cache, Action& action) {
  CLI::App& command = *cache.add_subcommand("list", "Show each problem's winner, and its speed-up over cuDNN's best");
  add_cache_argument(command, run_if_chosen(command, action, list_cache));
  command.footer(R"(Examples:
  convtune cache list
  convtune cache list h100.jsonl)");
}

void add_cache_command(CLI::App& app, Action& action) {
  CLI::App& cache = *app.add_subcommand("cache", "Work on selection caches. Only check needs a GPU");
  cache.require_subcommand(1);
  cache.footer(R"(Examples:
  convtune cache list
  convtune cache query layers.csv
  convtune cache export --format json -o choices.json)");
  for (const auto add : {CONVTUNE_CACHE_COMMANDS}) add(cache, action);
}

}  // namespace convtune
