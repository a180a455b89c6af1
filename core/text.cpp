#include "core/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include <algorithm>
#include <cmath>
#include <locale>
#include "core/error.hpp"
#include "core/names.hpp"

namespace convtune {
namespace {

/// No control, no mark that reorders or breaks the line, and nothing that XML forbids.
bool is_for_showing(char32_t code) {
  constexpr std::pair<char32_t, char32_t> hidden[] = {{0, 0x1F},        {0x7F, 0x9F},     {0x2028, 0x202E},
                                                      {0x2066, 0x2069}, {0xD800, 0xDFFF}, {0xFFFE, 0xFFFF}};
  return std::ranges::none_of(hidden, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

/// The bytes of the character that `text` opens with; 0 if it is malformed or not for showing.
std::size_t printable_bytes(std::string_view text) {
  static const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* first = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* next = first;
  std::mbstate_t state{};
  char32_t code = 0;
  char32_t* filled = nullptr;
  utf8.in(state, first, first + text.size(), next, &code, &code + 1, filled);
  return is_for_showing(code) ? static_cast<std::size_t>(next - first) : 0;
}

/// Where character `index` starts.
std::size_t byte_of(std::string_view text, std::size_t index) {
  for (std::size_t byte = 0; byte < text.size(); ++byte) {
    if (!is_continuation(text[byte]) && index-- == 0) return byte;
  }
  return text.size();
}

}  // namespace

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  if (text.empty()) return pieces;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string shell_quoted(std::string_view text) {
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return word + '\'';
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t bytes = printable_bytes(text);
    safe += bytes == 0 ? "?" : text.substr(0, bytes);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return safe;
}

std::size_t text_width(std::string_view text) {
  const std::string safe = printable(text);
  return safe.size() - static_cast<std::size_t>(std::ranges::count_if(safe, is_continuation));
}

std::string shorten(std::string_view text, std::size_t width) {
  constexpr std::string_view dots = "...";
  std::string safe = printable(text);
  const std::size_t length = text_width(safe);
  if (length <= width) return safe;
  if (width <= dots.size()) return safe.substr(0, byte_of(safe, width));
  const std::size_t tail = (width - dots.size()) / 2;
  const std::size_t head_end = byte_of(safe, width - dots.size() - tail);
  return safe.replace(head_end, byte_of(safe, length - tail) - head_end, dots);
}

std::string format_figure(double value) {
  if (!std::isnormal(value) || value < 0) return fmt::format("{}", value);
  // The factor stands for rounding, which turns 9.996 into 10.0.
  const int decimals = std::clamp(2 - static_cast<int>(std::floor(std::log10(value * 1.0005))), 0, 6);
  return fmt::format("{:.{}f}", value, decimals);
}

std::string format_ratio(double ratio) {
  return ratio < 1 ? fmt::format("{:.2f}x", ratio) : format_figure(ratio) + 'x';
}

std::string format_bytes(double bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  if (unit == 0 || bytes >= 100) return fmt::format("{:.0f} {}", bytes, units.at(unit));
  return fmt::format("{:.{}f} {}", bytes, bytes >= 10 ? 1 : 2, units.at(unit));
}

void throw_unknown_name(std::string_view what, std::string_view name, std::span<const char* const> known) {
  throw InputError(fmt::format("unknown {} '{}': use one of {}", what, name, fmt::join(known, ", ")));
}

}  // namespace convtune
