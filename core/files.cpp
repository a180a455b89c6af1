#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "core/error.hpp"

namespace convtune {
namespace fs = std::filesystem;
namespace {

bool is_special_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(fs::status(path, ignored));
}

fs::path link_target(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : target;
}

}  // namespace

FileDescriptor::~FileDescriptor() {
  if (descriptor_ >= 0) close(descriptor_);
}

void throw_read_error(const fs::path& path) {
  throw InputError(fmt::format("{}: cannot read: {}", path.string(), std::generic_category().message(errno)));
}

std::string read_to_end(const FileDescriptor& file, const fs::path& path,
                        std::function<void(std::string)> check_start) {
  std::size_t size = 0;
  if (struct stat status{}; fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode))
    size = static_cast<std::size_t>(std::max<off_t>(status.st_size - lseek(file.get(), 0, SEEK_CUR), 0));
  std::string contents;
  std::array<char, 65536> block{};
  for (ssize_t got = 0; (got = read(file.get(), block.data(), block.size())) != 0;) {
    if (got > 0) contents.append(block.data(), static_cast<std::size_t>(got));
    if (got < 0 && errno != EINTR) throw_read_error(path);
    if (contents.size() < block.size()) continue;
    if (check_start) std::exchange(check_start, {})(contents);
    if (size > contents.capacity()) contents.reserve(size);  // growing by steps would take longer than reading
  }
  return contents;
}

std::string read_file(const fs::path& path, std::function<void(std::string)> check_start) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw_read_error(path);
  return read_to_end(file, path, std::move(check_start));
}

void throw_write_error(const fs::path& path, int error_number) {
  const auto message =
      fmt::format("{}: cannot write: {}", path.string(), std::generic_category().message(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT || error_number == EIO || error_number == EFBIG) {
    throw MachineError(message);
  }
  throw InputError(message);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

void check_writable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) throw_write_error(path, EISDIR);
  if (access(path.c_str(), W_OK) != 0 && errno != ENOENT) throw_write_error(path, errno);
  if (!is_special_file(path) && access(link_target(path).parent_path().c_str(), W_OK) != 0) {
    throw_write_error(path, errno);
  }
}

bool is_irreplaceable(const fs::path& path) {
  struct stat file{};
  struct stat folder{};
  const uid_t user = geteuid();
  return user != 0 && stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && file.st_uid != user &&
         stat(link_target(path).parent_path().c_str(), &folder) == 0 && (folder.st_mode & S_ISVTX) != 0 &&
         folder.st_uid != user;
}

void check_replaceable(const fs::path& path) {
  check_writable(path);
  if (is_irreplaceable(path)) throw_write_error(path, EPERM);
}

void replace_file(const fs::path& path, std::string_view contents) {
  if (is_special_file(path)) {
    const FileDescriptor stream(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream || !write_all(stream.get(), contents)) throw_write_error(path, errno);
    return;
  }
  const fs::path target = link_target(path);
  const fs::path draft = fmt::format("{}.{:08x}.tmp", target.string(), std::random_device{}());
  const FileDescriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) throw_write_error(path, errno);
  if (struct stat old{}; stat(target.c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 07777);
  if (!write_all(file.get(), contents) || fsync(file.get()) != 0 || rename(draft.c_str(), target.c_str()) != 0) {
    const int error_number = errno;
    unlink(draft.c_str());
    throw_write_error(path, error_number);
  }
}

}  // namespace convtune
