#include "cli/run/files.hpp"

#include <fmt/format.h>

#include "cli/outputs.hpp"
#include "cli/results/files.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace convtune {
namespace {

void check_results_path(std::string_view flag, const std::string& path, const RunOptions& options, TableKind own) {
  // The cache may not be there yet.
  if (path.ends_with(".jsonl") || (options.cache && is_same_file(*options.cache, path)))
    throw InputError(fmt::format("{}: {} would overwrite a cache: name another file", path, flag));
  check_output(flag, path, options.input.inputs, own);
}

void name_output(std::string_view flag, std::optional<std::string>& path, const std::optional<Shard>& shard) {
  if (!path) return;
  if (path->empty() || path == "-") throw InputError(fmt::format("{} takes a file's name, not '{}'", flag, *path));
  std::error_code ignored;
  const auto status = std::filesystem::status(*path, ignored);
  if (shard && !std::filesystem::is_other(status) && !std::filesystem::is_directory(status))
    path = shard_path(*path, *shard);
}

}  // namespace

RunOptions with_output_paths(RunOptions options, const std::optional<Shard>& shard) {
  name_output("--cache", options.cache, shard);
  name_output("--csv", options.csv, shard);
  name_output("--html", options.html, shard);
  if (options.csv) check_results_path("--csv", *options.csv, options, TableKind::results);
  if (options.html) check_results_path("--html", *options.html, options, TableKind::none);
  if (options.csv && options.html && is_same_file(*options.csv, *options.html))
    throw InputError(fmt::format("{}: --html would overwrite --csv: name another file", *options.html));
  if (options.html) check_report_extension("--html", *options.html, {".html", ".htm"});
  if (options.html) check_replaceable(*options.html);
  return options;
}

}  // namespace convtune
