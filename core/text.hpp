#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

/// Keeps empty pieces; an empty text gives none.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The whole text as a decimal integer, or nothing.
std::optional<std::int64_t> to_integer(std::string_view text);

/// Changes only A to Z.
std::string lower_case(std::string_view text);

/// In single quotes, as one word for a POSIX shell.
std::string shell_quoted(std::string_view text);

/// Whether the byte of UTF-8 is not the first of its character.
inline bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// `text` with `?` for each control character and each byte that is not UTF-8, so it is safe in a terminal and in XML.
std::string printable(std::string_view text);

/// The characters in the printable text.
std::size_t text_width(std::string_view text);

/// Printable, and cut to `width` by `...` in the middle: configs tend to differ at their ends.
std::string shorten(std::string_view text, std::size_t width);

/// At least three significant digits, and no exponent: `0.0123`, `1.23`, `123`, `12345`.
std::string format_figure(double value);

/// `1.07x`.
std::string format_ratio(double ratio);

/// "0 B", "12.5 KiB", "3.20 GiB".
std::string format_bytes(double bytes);

}  // namespace convtune
