#include "formats/results/results_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "core/error.hpp"
#include "formats/results/results_csv.hpp"

namespace convtune {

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
  if (!holds_older_ || find_role(result.candidates, Role::winner) != nullptr) flush();
}

void ResultsFile::flush() {
  if (std::exchange(holds_older_, false) && ftruncate(file_.get(), 0) != 0) throw_write_error(path_, errno);
  if (!write_all(file_.get(), std::exchange(unwritten_, ""))) throw_write_error(path_, errno);
}

}  // namespace convtune
