#include <fmt/format.h>

#include <filesystem>
#include <memory>

#include "cache/cache.hpp"
#include "cache/format.hpp"
#include "cli/cache_common.hpp"
#include "cli/entry.hpp"
#include "core/error.hpp"
#include "formats/results_csv.hpp"
#include "report/listing.hpp"
#include "report/table.hpp"

namespace convtune {
namespace {

struct CacheOptions {
  std::string cache{kDefaultCacheName};
  std::string format;
  std::string output = "-";
};

std::vector<CacheEntry> read_cache_entries(const std::string& path) {
  const Cache cache = Cache::read(path);
  std::vector<CacheEntry> entries = cache.entries();
  report_damage(cache);
  return entries;
}

void write_cache_output(const std::string& path, std::string_view text) {
  if (path != "-") {
    replace_file(path, text);
  } else {
    print_output(text);
  }
}

ExitStatus list_cache(const CacheOptions& options) {
  std::vector<LayerResult> results;
  for (const CacheEntry& entry : read_cache_entries(options.cache)) results.push_back(to_result(entry));
  if (results.empty()) fmt::print(stderr, "{} has no entries\n", options.cache);
  print_output(format_listing(results));
  return ExitStatus::done;
}

std::string exported_text(const CacheOptions& options) {
  const std::filesystem::path extension = std::filesystem::path(options.output).extension();
  const bool is_csv_file = extension == ".csv" || extension == ".CSV";
  const std::string format = !options.format.empty() ? options.format : is_csv_file ? "csv" : "json";
  if (format == "schema") return std::string(export_schema());
  const std::vector<CacheEntry> entries = read_cache_entries(options.cache);
  if (format == "json") return export_json(entries);
  std::string text = results_header();
  for (const CacheEntry& entry : entries) text += results_rows(to_result(entry));
  return text;
}

ExitStatus export_cache(const CacheOptions& options) {
  if (options.output.empty()) throw InputError("--output is empty: name a file, or - for standard output");
  if (options.output != "-") {
    std::error_code missing;
    if (std::filesystem::equivalent(options.cache, options.output, missing)) {
      throw InputError(fmt::format("{}: the output would overwrite the cache: name another file", options.output));
    }
    check_writable(options.output);
  }
  write_cache_output(options.output, exported_text(options));
  return ExitStatus::done;
}

}  // namespace

void add_cache_command(CLI::App& app, Action& action) {
  const auto options = std::make_shared<CacheOptions>();
  CLI::App* cache = app.add_subcommand("cache", "Work on selection caches");
  cache->require_subcommand(1);
  cache->footer(R"(Examples:
  convtune cache list
  convtune cache export --format json -o choices.json)");

  CLI::App* list = cache->add_subcommand("list", "Show each problem's winner, and its speed-up over cuDNN's best");
  add_cache_argument(*list, options->cache);
  list->footer(R"(Examples:
  convtune cache list
  convtune cache list h100.jsonl)");
  list->callback([options, &action] { action = [options] { return list_cache(*options); }; });

  CLI::App* exporter = cache->add_subcommand("export", "Write every kept candidate as JSON or as the results CSV");
  add_cache_argument(*exporter, options->cache);
  exporter
      ->add_option("--format", options->format,
                   "schema is the JSON Schema of json. The default is csv for an output named *.csv, else json")
      ->transform(CLI::IsMember({"json", "csv", "schema"}, CLI::ignore_case));
  exporter->add_option("-o,--output", options->output, "Write here, not to standard output")->type_name("FILE");
  exporter->footer(R"(Examples:
  convtune cache export --format json -o choices.json
  convtune cache export --cache h100.jsonl --format csv > h100.csv
  convtune cache export --format schema)");
  exporter->callback([options, &action] { action = [options] { return export_cache(*options); }; });

  add_cache_merge(*cache, action);
}

}  // namespace convtune
