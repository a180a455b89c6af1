#include "formats/text_file.hpp"

#include <fmt/format.h>
#include <iconv.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <optional>

#include "core/error.hpp"
#include "core/files.hpp"

namespace convtune {
namespace {

constexpr std::uintmax_t kMaxFileBytes = std::uintmax_t{1} << 30;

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
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") unified += text[i] == '\r' ? '\n' : text[i];
  }
  return unified;
}

std::string read_standard_input() {
  std::string bytes;
  std::array<char, 65536> block{};
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), stdin)) {
    bytes.append(block.data(), got);
    if (bytes.size() > kMaxFileBytes) throw InputError("standard input: is over the limit of 1 GiB");
  }
  if (std::ferror(stdin) != 0) throw InputError("standard input: cannot read it");
  return bytes;
}

}  // namespace

std::string source_name(const std::filesystem::path& path) { return path == "-" ? "standard input" : path.string(); }

std::string read_text_file(const std::filesystem::path& path) {
  if (path == "-") return decode_text(read_standard_input(), source_name(path));
  std::error_code error;
  if (const auto size = std::filesystem::file_size(path, error); !error && size > kMaxFileBytes) {
    throw InputError(fmt::format("{}: is over the limit of 1 GiB", path.string()));
  }
  return decode_text(read_file(path), path.string());
}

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
