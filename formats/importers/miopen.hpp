// MIOpenDriver command lines, alone or among the other lines of a log or script.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/problems/fields.hpp"

namespace convtune {

bool looks_like_miopen(std::string_view text);

/// Adds to `notes` what it skipped or ignored. Throws InputError, with `source` and the line.
std::vector<StatedLayer> parse_miopen(std::string_view text, std::string_view source, std::vector<std::string>& notes);

}  // namespace convtune
