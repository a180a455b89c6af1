// Single values, as people and spreadsheets write them. `what` names the value in errors.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace convtune {

/// Without the spaces around it, no-break ones included.
std::string_view trim_spaces(std::string_view text);

std::string lower_case(std::string_view text);

/// In single quotes and cut short, for a message.
std::string excerpt(std::string_view text);

/// Empty, or a word for no value: `NA`, `n/a`, `NaN`, `null`, `-`.
bool means_no_value(std::string_view text);

/// Takes `64`, `64.0`, `6.4e1` and `1,024`. Throws InputError for all else, and for `1.000`, which may be 1 or 1000.
std::int64_t read_whole(std::string_view what, std::string_view text);

/// A lone comma is the decimal mark if `decimal_comma` is set. Takes `inf` and `nan`. Throws InputError.
double read_real(std::string_view what, std::string_view text, bool decimal_comma);

/// Takes true, yes and 1, and their opposites, in any letter case. Throws InputError.
bool read_boolean(std::string_view what, std::string_view text);

}  // namespace convtune
