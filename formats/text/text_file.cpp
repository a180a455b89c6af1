#include "formats/text/text_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <system_error>

#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::uintmax_t kMaxFileBytes = std::uintmax_t{1} << 30;
constexpr std::size_t kMaxLineBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxLines = 10'000'000;

/// Applies the limits on lines while a file is read, so that one with no line ends is refused at once.
class LineLimits {
 public:
  explicit LineLimits(std::string_view source) : source_(source) {}

  void check(std::string_view bytes) {
    for (const char byte : bytes) {
      if (byte == '\n') ++feeds_;
      if (byte == '\r') ++returns_;
      length_ = byte == '\n' || byte == '\r' ? 0 : length_ + 1;
      if (length_ > kMaxLineBytes) {
        throw InputError(
            fmt::format("{}:{}: the line is over the limit of 1 MiB: is this a text file?", source_, lines() + 1));
      }
    }
    if (lines() > kMaxLines) throw InputError(fmt::format("{}: is over the limit of {} lines", source_, kMaxLines));
  }

 private:
  std::size_t lines() const { return std::max(feeds_, returns_); }

  std::string_view source_;
  std::size_t feeds_ = 0;
  std::size_t returns_ = 0;
  std::size_t length_ = 0;
};

std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  std::string text(bytes.size() * 3, '\0');  // no byte of these encodings gives more than three
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return unread == 0 ? std::optional(std::move(text)) : std::nullopt;
}

std::optional<std::string> guess_and_decode(std::string& bytes) {
  // Without a byte-order mark, UTF-16 shows in the zero half of its first character.
  const bool even = bytes.size() >= 2 && bytes.size() % 2 == 0;
  if (bytes.starts_with("\xFF\xFE") || (even && bytes[1] == '\0')) return to_utf8(bytes, "UTF-16LE");
  if (bytes.starts_with("\xFE\xFF") || (even && bytes[0] == '\0')) return to_utf8(bytes, "UTF-16BE");
  if (auto text = to_utf8(bytes, "UTF-8")) return text;
  return to_utf8(bytes, "WINDOWS-1252");
}

std::string unify_line_ends(std::string_view text) {
  std::string unified;
  unified.reserve(text.size());
  for (auto end = text.find('\r'); end != std::string_view::npos; end = text.find('\r')) {
    unified += text.substr(0, end);
    text.remove_prefix(end + 1);
    if (!text.starts_with('\n')) unified += '\n';
  }
  unified += text;
  return unified;
}

}  // namespace

std::string source_name(const std::filesystem::path& path) { return path == "-" ? "standard input" : path.string(); }

InputFile::InputFile(const std::filesystem::path& path) : source_(source_name(path)) {
  const int descriptor =
      path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  file_ = {gzdopen(descriptor, "r"), gzclose};
  struct stat status{};
  if (!file_ || fstat(descriptor, &status) != 0) fail();
  stored_bytes_ = static_cast<std::uintmax_t>(status.st_size);
}

void InputFile::fail(std::string_view cause) const {
  throw InputError(
      fmt::format("{}: cannot read: {}", source_, cause.empty() ? std::generic_category().message(errno) : cause));
}

std::string InputFile::next_block() {
  std::string block(std::size_t{1} << 20, '\0');
  block.resize(gzfread(block.data(), 1, block.size(), file_.get()));
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status != Z_OK) fail(status == Z_ERRNO ? "" : "its compressed data is damaged or cut short");
  return block;
}

std::string InputFile::text(std::string start) {
  const auto check_size = [&](std::uintmax_t bytes) {
    if (bytes > kMaxFileBytes) throw InputError(fmt::format("{}: is over the limit of 1 GiB", source_));
  };
  check_size(stored_bytes_);
  LineLimits limits(source_);
  limits.check(start);
  for (std::string block = next_block(); !block.empty(); block = next_block()) {
    limits.check(block);
    check_size(start.size() + block.size());
    start += block;
  }
  return decode_text(std::move(start), source_);
}

std::string read_text_file(const std::filesystem::path& path) { return InputFile(path).text(); }

std::string decode_text(std::string bytes, std::string_view source) {
  const auto decoded = guess_and_decode(bytes);
  if (!decoded || decoded->find('\0') != std::string::npos) {
    throw InputError(fmt::format("{}: is not a text file: save a spreadsheet as CSV, and unpack an archive", source));
  }
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  std::string_view text = *decoded;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return unify_line_ends(text);
}

}  // namespace convtune
