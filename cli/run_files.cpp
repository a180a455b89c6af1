#include "cli/run_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "cli/result_files.hpp"
#include "core/error.hpp"
#include "formats/results_csv.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code error;
  return std::filesystem::equivalent(a, b, error) ||
         std::filesystem::weakly_canonical(std::filesystem::absolute(a), error) ==
             std::filesystem::weakly_canonical(std::filesystem::absolute(b), error);
}

void check_results_path(const std::string& path, const RunOptions& options) {
  const auto overwrites = [&](const std::string& input) {
    const std::filesystem::path file = input == "-" ? "/dev/stdin" : input;
    return std::filesystem::is_regular_file(file) && is_same_file(file, path);
  };
  const bool is_a_cache = path.ends_with(".jsonl") || (options.cache && is_same_file(*options.cache, path));
  if (is_a_cache || std::ranges::any_of(options.input.inputs, overwrites)) {
    throw InputError(fmt::format("{}: the results would overwrite an input or a cache: name another file", path));
  }
  check_writable(path);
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
  for (const auto& path : {options.csv, options.html}) {
    if (path) check_results_path(*path, options);
  }
  if (options.csv && options.html && is_same_file(*options.csv, *options.html))
    throw InputError(fmt::format("{}: --html would overwrite --csv: name another file", *options.html));
  if (options.html) check_report_output("--html", *options.html, {".html", ".htm"}, {});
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
