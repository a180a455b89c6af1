#include "cli/run/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/outputs.hpp"
#include "cli/results/files.hpp"
#include "core/error.hpp"
#include "formats/results/results_csv.hpp"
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
  if (options.html) check_replaceable(*options.html);
  return options;
}

ResultsFile::ResultsFile(std::string path) : path_(std::move(path)), unwritten_(results_header()) {
  std::error_code ignored;
  holds_older_ = std::filesystem::is_regular_file(path_, ignored);
  const bool is_stream = std::filesystem::is_other(path_, ignored);
  file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) throw_write_error(path_, errno);
  // A file system without locks is no reason to refuse a run.
  if (!is_stream && flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    throw InputError(fmt::format("{}: another run is writing it: name another file for --csv, or use --shard", path_));
}

void ResultsFile::add(const LayerResult& result) {
  unwritten_ += results_rows(result);
  if (!holds_older_ || winner_of(result) != nullptr) flush();
}

void ResultsFile::flush() {
  if (std::exchange(holds_older_, false) && ftruncate(file_.get(), 0) != 0) throw_write_error(path_, errno);
  if (!write_all(file_.get(), std::exchange(unwritten_, ""))) throw_write_error(path_, errno);
}

}  // namespace convtune
