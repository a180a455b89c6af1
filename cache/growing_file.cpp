#include "cache/growing_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/error.hpp"

namespace convtune {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kTailBytes = 4096;
constexpr std::size_t kCheckedStartBytes = 65536;

fs::path real_path(const fs::path& path) {
  std::error_code error;
  return fs::is_symlink(path, error) && fs::exists(path, error) ? fs::canonical(path, error) : path;
}

bool wait_for_lock(const FileDescriptor& file, int operation) {
  while (flock(file.get(), operation) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

/// Makes a new name durable. Not every file system can, and the data is synced already, so a failure is let pass.
void sync_folder_of(const fs::path& path) {
  const FileDescriptor folder(open(fs::absolute(real_path(path)).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (folder) fsync(folder.get());
}

bool has_bytes_before(const FileDescriptor& file, std::int64_t end, std::string_view bytes) {
  std::string found(bytes.size(), '\0');
  const auto size = std::ssize(found);
  return pread(file.get(), found.data(), found.size(), end - size) == size && found == bytes;
}

/// Those that replace_file was writing when its process was killed: `<path>.<8 hex digits>.tmp`.
void remove_abandoned_drafts(const fs::path& path) {
  const fs::path target = fs::absolute(real_path(path));
  const std::string prefix = target.filename().string() + '.';
  std::error_code ignored;
  for (const auto& file : fs::directory_iterator(target.parent_path(), ignored)) {
    const std::string name = file.path().filename();
    if (!name.starts_with(prefix)) continue;
    const std::string_view rest = std::string_view(name).substr(prefix.size());
    if (rest.find_first_not_of("0123456789abcdef") == 8 && rest.substr(8) == ".tmp") fs::remove(file, ignored);
  }
}

}  // namespace

fs::path beside(const fs::path& path, std::string_view suffix) { return real_path(path).concat(suffix); }

FileDescriptor lock_for_writing(const fs::path& path) {
  const fs::path lock_path = beside(path, ".lock");
  // NFS locks only a file that is open for writing. Elsewhere reading will do, if the file is another user's.
  FileDescriptor lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  const int error_number = errno;
  if (!lock) lock = FileDescriptor(open(lock_path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock) throw_write_error(lock_path, error_number);
  if (!wait_for_lock(lock, LOCK_EX)) {
    throw MachineError(fmt::format("{}: cannot lock: {}: keep the cache on a file system that supports flock",
                                   lock_path.string(), std::generic_category().message(errno)));
  }
  return lock;
}

FileDescriptor lock_for_reading(const fs::path& path) {
  FileDescriptor lock(open(beside(path, ".lock").c_str(), O_RDONLY | O_CLOEXEC));
  if (lock) wait_for_lock(lock, LOCK_SH);
  return lock;
}

void append_lines(const fs::path& path, std::string_view lines) {
  const FileDescriptor file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file) throw_write_error(path, errno);
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (size < 0) throw_write_error(path, errno);
  const bool is_torn = size > 0 && !has_bytes_before(file, size, "\n");
  if (!write_all(file.get(), fmt::format("{}{}", is_torn ? "\n" : "", lines)) || fdatasync(file.get()) != 0) {
    const int error_number = errno;
    // If this fails too, a torn line stays, and readers skip it.
    [[maybe_unused]] const int ignored = ftruncate(file.get(), size);
    throw_write_error(path, error_number);
  }
  if (size == 0) sync_folder_of(path);
}

void replace_durably(const fs::path& path, std::string_view contents) {
  remove_abandoned_drafts(path);
  replace_file(path, contents);
  sync_folder_of(path);
}

bool GrowingFile::continues_in(const FileDescriptor& file) const {
  struct stat before{};
  struct stat now{};
  // A torn last line may have grown since, so it is read again.
  return tail_.ends_with('\n') && fstat(file_.get(), &before) == 0 && fstat(file.get(), &now) == 0 &&
         before.st_dev == now.st_dev && before.st_ino == now.st_ino && has_bytes_before(file, offset_, tail_);
}

GrowingFile::News GrowingFile::read(const fs::path& path, const std::function<void(std::string)>& check_start) {
  FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT) throw_read_error(path);
  News news;
  news.from_start = !file || !continues_in(file) || lseek(file.get(), offset_, SEEK_SET) < 0;
  if (file && news.from_start) {
    std::string start(kCheckedStartBytes, '\0');
    if (pread(file.get(), start.data(), start.size(), 0) == std::ssize(start)) check_start(std::move(start));
  }
  if (file) news.text = read_to_end(file, path);

  if (news.from_start) *this = {};
  file_ = std::move(file);
  offset_ += std::ssize(news.text);
  if (!news.text.empty()) tail_ = news.text.substr(news.text.size() - std::min(news.text.size(), kTailBytes));
  return news;
}

}  // namespace convtune
