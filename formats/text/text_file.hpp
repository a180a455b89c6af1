#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;  // NOLINT(readability-identifier-naming)

namespace convtune {

/// What messages call the file: its path, or "standard input" for `-`.
std::string source_name(const std::filesystem::path& path);

/// A file, or standard input for `-`, read once from start to end, so that it may be a pipe. zlib unpacks it if
/// gzip has packed it. All throw InputError.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// The next mebibyte, or what is left; empty at the end.
  std::string next_block();

  /// `start`, which next_block gave, and all that is left, through decode_text.
  std::string text(std::string start = {});

 private:
  [[noreturn]] void fail(std::string_view cause = "") const;

  std::string source_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_{nullptr, nullptr};
  std::uintmax_t stored_bytes_ = 0;
};

/// The file, or standard input for `-`, through decode_text. Throws InputError.
std::string read_text_file(const std::filesystem::path& path);

/// UTF-8 with `\n` line ends and no byte-order mark, from UTF-8, UTF-16 or Windows-1252 with any line ends. Throws
/// InputError, naming `source`, if the bytes are not text.
std::string decode_text(std::string bytes, std::string_view source);

}  // namespace convtune
