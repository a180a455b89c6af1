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

/// In single quotes, as one word for a POSIX shell.
std::string shell_quoted(std::string_view text);

/// "0 B", "12.5 KiB", "3.20 GiB".
std::string format_bytes(double bytes);

}  // namespace convtune
