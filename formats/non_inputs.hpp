// Files that people give as an input, and that need another step first.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace convtune {

/// Whether the first line is that of a selection cache.
bool opens_as_cache(std::string_view start);

/// What a file that opens with `start` is, and what to do with it; nothing if it may be an input.
std::optional<std::string> explain_non_input(std::string_view start, std::string_view path);

}  // namespace convtune
