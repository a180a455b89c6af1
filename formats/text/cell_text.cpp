#include "formats/text/cell_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::array<std::string_view, 5> kSpaces{" ", "\t", "\n", "\u00a0", "\u202f"};

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// The digits of `1,024` or `1 048 576`; nothing unless `mark` sets off groups of three.
std::optional<std::string> ungroup(std::string_view text, std::string_view mark) {
  const auto first = text.find(mark);
  if (first > 3 || !is_digits(text.substr(0, first)) || text.starts_with('0')) return std::nullopt;
  std::string digits(text.substr(0, first));
  for (text.remove_prefix(first); !text.empty(); text.remove_prefix(mark.size() + 3)) {
    if (!text.starts_with(mark) || text.size() < mark.size() + 3) return std::nullopt;
    digits += text.substr(mark.size(), 3);
  }
  return is_digits(digits) ? std::optional(digits) : std::nullopt;
}

std::optional<std::string> ungroup_any(std::string_view text) {
  for (const std::string_view mark : {",", ".", " ", "'", "_", "\u00a0", "\u202f"}) {
    if (auto digits = ungroup(text, mark)) return digits;
  }
  return std::nullopt;
}

/// Reads a number whose decimal mark is `mark`, and whose whole part may be grouped.
std::optional<double> to_real(std::string_view text, char mark) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto point = std::min(text.find(mark), text.size());
  std::string plain = ungroup_any(text.substr(0, point)).value_or(std::string(text.substr(0, point)));
  if (point < text.size()) plain.append(".").append(text.substr(point + 1));
  double value = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), value);
  if (error != std::errc{} || end != plain.data() + plain.size()) return std::nullopt;
  return value;
}

char last_mark(std::string_view text) {
  const auto last = text.find_last_of(".,");
  return last == std::string_view::npos ? '.' : text[last];
}

}  // namespace

std::string_view trim_spaces(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string excerpt(std::string_view text) {
  std::size_t end = std::min({text.size(), text.find('\n'), std::size_t{80}});
  while (end > 0 && end < text.size() && is_continuation(text[end])) --end;
  return fmt::format("'{}{}'", text.substr(0, end), end < text.size() ? "..." : "");
}

bool means_no_value(std::string_view text) {
  if (text.size() > 4) return false;
  const std::string word = lower_case(text);
  return word.empty() || word == "na" || word == "n/a" || word == "nan" || word == "null" || word == "-";
}

std::int64_t read_whole(std::string_view what, std::string_view text) {
  if (const auto value = to_integer(text)) return *value;
  const auto digits = ungroup_any(text);
  const auto grouped = digits ? to_integer(*digits) : std::nullopt;
  const bool one_mark = grouped && digits->size() <= 6 && text.find_first_of(".,") != std::string_view::npos;
  if (one_mark && (text.ends_with("000") || last_mark(text) == '.')) {
    throw InputError(fmt::format("{} ({}) is ambiguous, as its '{}' may mark decimals or thousands: write digits only",
                                 what, excerpt(text), last_mark(text)));
  }
  if (grouped) return *grouped;
  const auto real = to_real(text, last_mark(text));
  if (!real || *real != std::floor(*real)) {
    throw InputError(fmt::format("{} ({}) is not a whole number", what, excerpt(text)));
  }
  if (std::abs(*real) > 0x1p53) throw InputError(fmt::format("{} ({}) is too large", what, excerpt(text)));
  return static_cast<std::int64_t>(*real);
}

double read_real(std::string_view what, std::string_view text, DecimalMark expected) {
  const std::string_view other = expected == DecimalMark::comma ? "." : ",";
  if (std::ranges::count(text, other[0]) == 1 && ungroup(text, other)) {
    throw InputError(fmt::format(
        "{} ({}) is ambiguous, as its '{}' may mark decimals or thousands: use a decimal {}, and no mark for thousands",
        what, excerpt(text), other, expected == DecimalMark::comma ? "comma" : "point"));
  }
  if (const auto value = to_real(text, last_mark(text))) return *value;
  throw InputError(fmt::format("{} ({}) is not a number", what, excerpt(text)));
}

std::optional<DecimalMark> evident_decimal_mark(std::string_view text) {
  const char mark = last_mark(text);
  // A spreadsheet may leave a number with an exponent as it found it.
  const bool is_plain = text.find_first_not_of("0123456789.,") == std::string_view::npos;
  if (!is_plain || text.find(mark) == std::string_view::npos || ungroup(text, {&mark, 1})) return std::nullopt;
  return mark == ',' ? DecimalMark::comma : DecimalMark::point;
}

bool read_boolean(std::string_view what, std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "true" || word == "yes" || word == "1") return true;
  if (word == "false" || word == "no" || word == "0") return false;
  throw InputError(fmt::format("{} ({}) should be true or false", what, excerpt(text)));
}

}  // namespace convtune
