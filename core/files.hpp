#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace convtune {

/// Throws InputError, with the path and the system's reason. Before a large file is read whole, `check_start` sees its
/// first bytes, and may throw.
std::string read_file(const std::filesystem::path& path, std::function<void(std::string)> check_start = {});

/// Writes beside `path` and renames, so a reader sees the old file or the whole new one. Follows a symbolic link, keeps
/// the old file's permissions, and writes straight into a device or pipe. Throws as throw_write_error does.
void replace_file(const std::filesystem::path& path, std::string_view contents);

/// Fails now, as a write would later, if `path` cannot be written. Changes nothing.
void check_writable(const std::filesystem::path& path);

/// Whether it is another user's file in a sticky folder, such as /tmp: perhaps writable, but never by replace_file.
bool is_irreplaceable(const std::filesystem::path& path);

/// Fails now, as replace_file would later. Changes nothing.
void check_replaceable(const std::filesystem::path& path);

/// An InputError, with the reason that errno gives.
[[noreturn]] void throw_read_error(const std::filesystem::path& path);

/// MachineError for a full or failing disk, InputError for a path that cannot be written.
[[noreturn]] void throw_write_error(const std::filesystem::path& path, int error_number);

/// Writes all of `bytes`, through interruptions. Returns false, with errno set, on failure.
bool write_all(int descriptor, std::string_view bytes);

/// Owns a file descriptor.
class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor = -1) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept { std::swap(descriptor_, other.descriptor_); }
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

/// As read_file, from where an open file stands.
std::string read_to_end(const FileDescriptor& file, const std::filesystem::path& path,
                        std::function<void(std::string)> check_start = {});

}  // namespace convtune
