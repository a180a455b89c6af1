#include "core/config.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {

int parse_setting(std::string_view word, std::string_view name, int least, int most) {
  const auto sides = split(word, '=');
  const auto value = sides.size() == 2 && sides[0] == name ? to_integer(sides[1]) : std::nullopt;
  if (!value || *value < least || *value > most) {
    throw Unsupported(fmt::format("bad configuration: expected {}={}..{}, found '{}'", name, least, most, word));
  }
  return static_cast<int>(*value);
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

void expect_no_more_words(std::string_view text) {
  if (!text.empty()) throw Unsupported(fmt::format("bad configuration: unexpected '{}'", text));
}

}  // namespace convtune
