#pragma once

#include <string>
#include <string_view>

namespace convtune {

/// A whole-number setting of a configuration struct, and the values that its text may give it.
template <class Config>
struct Setting {
  std::string_view name;
  int Config::* member;
  int least;
  int most;
  bool optional = false;  ///< left out of the text while it has the struct's default
};

/// The value of `name=value`. Throws Unsupported if the name differs or the value is not a number within the range.
int parse_setting(std::string_view word, std::string_view name, int least, int most);

/// Takes the first word off a text of words separated by single spaces.
std::string_view take_word(std::string_view& text);

/// Throws Unsupported if words are left over.
void expect_no_more_words(std::string_view text);

/// `tile_m=128 tile_n=64`, from the struct's own list `Config::settings()`.
template <class Config>
std::string format_config(const Config& config) {
  std::string text;
  for (const auto& setting : Config::settings()) {
    if (setting.optional && config.*setting.member == Config{}.*setting.member) continue;
    if (!text.empty()) text += ' ';
    text.append(setting.name).append("=").append(std::to_string(config.*setting.member));
  }
  return text;
}

/// The inverse of format_config. Only numbers within their ranges get through, so no text from a cache reaches a
/// compiler. Throws Unsupported.
template <class Config>
Config parse_config(std::string_view text) {
  Config config;
  for (const auto& setting : Config::settings()) {
    if (setting.optional && text.substr(0, text.find('=')) != setting.name) continue;
    config.*setting.member = parse_setting(take_word(text), setting.name, setting.least, setting.most);
  }
  expect_no_more_words(text);
  return config;
}

}  // namespace convtune
