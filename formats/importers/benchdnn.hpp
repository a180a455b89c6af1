// The shape files of oneDNN's benchdnn: descriptors such as `mb1ic3ih224oc64oh112kh7sh2ph3n"conv1*2"`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/problems/fields.hpp"

namespace convtune {

bool looks_like_benchdnn(std::string_view text);

/// Adds to `notes` what it skipped. Throws InputError, with `source` and the line.
std::vector<StatedLayer> parse_benchdnn(std::string_view text, std::string_view source,
                                        std::vector<std::string>& notes);

}  // namespace convtune
