// Single values, as people and spreadsheets write them. `what` names the value in errors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {

/// Without the spaces around it, no-break ones included.
std::string_view trim_spaces(std::string_view text);

/// In single quotes and cut short, for a message.
std::string excerpt(std::string_view text);

/// Returns what `read` does. An InputError from it gains `place: ` in front.
auto with_place(std::string_view place, const auto& read) {
  try {
    return read();
  } catch (const InputError& error) {
    throw InputError(std::string(place) + ": " + error.what());
  }
}

/// Empty, or a word for no value: `NA`, `n/a`, `NaN`, `null`, `-`.
bool means_no_value(std::string_view text);

/// Takes `64`, `64.0`, `6.4e1` and `1,024`. Throws InputError for all else, and for `1.000`, which may be 1 or 1000.
std::int64_t read_whole(std::string_view what, std::string_view text);

/// What `1.234` and `1,234` mean depends on the file.
enum class DecimalMark { point, comma };

/// Takes `inf` and `nan`, and either mark where it cannot set off thousands. Where it can, it must be the `expected`
/// one. Throws InputError.
double read_real(std::string_view what, std::string_view text, DecimalMark expected);

/// The mark of a number such as `0,25` or `1234.5`, which cannot set off thousands.
std::optional<DecimalMark> evident_decimal_mark(std::string_view text);

/// Takes true, yes and 1, and their opposites, in any letter case. Throws InputError.
bool read_boolean(std::string_view what, std::string_view text);

}  // namespace convtune
