#include "cli/run_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "cli/outputs.hpp"
#include "cli/result_files.hpp"
#include "core/error.hpp"
#include "formats/results_csv.hpp"
#include "report/figures.hpp"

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
  return options;
}

ResultsFile::ResultsFile(std::string path) : path_(std::move(path)), unwritten_(results_header()) {}

void ResultsFile::add(const LayerResult& result) {
  unwritten_ += results_rows(result);
  if (file_ || winner_of(result) != nullptr || !std::filesystem::is_regular_file(path_)) flush();
}

void ResultsFile::flush() {
  if (!file_) file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file_ || !write_all(file_.get(), std::exchange(unwritten_, ""))) throw_write_error(path_, errno);
}

}  // namespace convtune
