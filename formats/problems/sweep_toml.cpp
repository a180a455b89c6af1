#include "formats/problems/sweep_toml.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

// Compiled here, so that the program needs no toml++ library at run time.
#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
#define TOML_MAX_NESTED_VALUES 8
#define TOML_ASSERT(condition) static_assert(true)  // bad input trips some, just before toml++ reports it properly
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

constexpr std::string_view kSweepKey = "sweep";

/// toml++ 3.3 has undefined behaviour on a letter such as é outside a string. So it is given ASCII alone, in which
/// other bytes, and `~`, are `~` and two hexadecimal digits.
std::string hide_from_toml(std::string_view text) {
  std::string ascii;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    ascii += byte == '~' || byte > 127 ? fmt::format("~{:02x}", byte) : std::string(1, letter);
  }
  return ascii;
}

std::string restore_from_toml(std::string_view ascii) {
  std::string text;
  while (!ascii.empty()) {
    unsigned char byte = 0;
    const bool hidden = ascii.size() >= 3 && ascii[0] == '~' &&
                        std::from_chars(&ascii[1], &ascii[1] + 2, byte, 16).ptr == &ascii[1] + 2;
    text += hidden ? static_cast<char>(byte) : ascii[0];
    ascii.remove_prefix(hidden ? 3 : 1);
  }
  return text;
}

/// toml++ recurses once for each part of a dotted key, without a limit.
void check_toml_dots(std::string_view text, std::string_view source) {
  constexpr std::ptrdiff_t kMostDots = 1000;
  std::size_t number = 0;
  for (const auto line : split(text, '\n')) {
    ++number;
    if (std::ranges::count(line, '.') <= kMostDots) continue;
    throw InputError(fmt::format("{}:{}: the line has over {} dots, which is the limit", source, number, kMostDots));
  }
}

std::string toml_place(std::string_view source, const toml::source_region& region) {
  return fmt::format("{}:{}", source, region.begin.line);
}

std::string toml_item_text(Field field, const toml::node& node) {
  if (const auto* text = node.as_string()) return restore_from_toml(text->get());
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return fmt::format("{}", real->get());
  if (const auto* truth = node.as_boolean(); truth && field == Field::constant_filter)
    return fmt::format("{}", truth->get());
  throw InputError("expected a number, a string such as \"64:512:x2\", or an array of those");
}

std::vector<std::string> toml_values(Field field, const toml::node& node) {
  if (field == Field::name) {
    if (!node.is_string()) throw InputError("expected one string");
    return {toml_item_text(field, node)};
  }
  const auto* array = node.as_array();
  std::vector<std::string> items;
  if (array == nullptr) {
    items.push_back(toml_item_text(field, node));
  } else {
    for (const toml::node& item : *array) items.push_back(toml_item_text(field, item));
  }
  auto values = expand_list(field, fmt::format("{}", fmt::join(items, ",")));
  if (field == Field::count && values.size() > 1) throw InputError("expected one number");
  return values;
}

void read_toml_keys(const toml::table& table, std::string_view source, bool top_level, Sweep& sweep) {
  for (const auto& [key, node] : table) {
    if (top_level && key.str() == kSweepKey) continue;
    const std::string place = toml_place(source, key.source());
    const auto field = find_enum<Field>(key.str());
    if (!field) {
      throw InputError(fmt::format("{}: unknown key {}: use [[sweep]] tables, and the keys {}", place,
                                   excerpt(restore_from_toml(key.str())), fmt::join(enum_names(Field{}), ", ")));
    }
    sweep.values[*field] =
        with_place(fmt::format("{}: {}", place, key.str()), [&] { return toml_values(*field, node); });
  }
}

toml::table parse_toml(std::string_view text, std::string_view source) {
  check_toml_dots(text, source);
  try {
    return toml::parse(hide_from_toml(text));
  } catch (const toml::parse_error& error) {
    const bool saw_hidden = error.description().find("~'") != std::string_view::npos;
    throw InputError(
        fmt::format("{}: not valid TOML (ranges and words need quotes): {}", toml_place(source, error.source()),
                    saw_hidden ? "a ~ or a character outside ASCII, perhaps a no-break space or a curly quote"
                               : error.description()));
  }
}

bool is_toml(std::string_view text) {
  try {
    parse_toml(text, "");
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::vector<const toml::table*> sweep_tables(const toml::node& node, std::string_view source) {
  if (node.is_table()) return {node.as_table()};
  if (!node.is_array_of_tables()) {
    throw InputError(fmt::format("{}: sweep should be a table: write [[sweep]]", toml_place(source, node.source())));
  }
  std::vector<const toml::table*> tables;
  for (const toml::node& table : *node.as_array()) tables.push_back(table.as_table());
  return tables;
}

void require_sizes(const Sweep& sweep) {
  if (const auto missing = missing_sizes(sweep); !missing.empty()) {
    throw InputError(
        fmt::format("{}: the sweep has no {}: c, h, k and r are required", sweep.source, fmt::join(missing, ", ")));
  }
}

/// A table's `pad`, `stride`, `dilation` or `kernel_size` replaces the top level's values for single axes too, and its
/// `r` the top level's `kernel_size`.
void inherit_values(const Sweep& top_level, Sweep& sweep) {
  const auto own = sweep.values;
  for (const auto& [field, values] : top_level.values) {
    if (field == Field::kernel_size && own.contains(Field::r)) continue;
    const std::string_view name = name_of(field);
    const bool is_filter_size = field == Field::t || field == Field::r || field == Field::s;
    const auto all_axes = is_filter_size ? Field::kernel_size : find_enum<Field>(name.substr(0, name.find('_')));
    if (!all_axes || !own.contains(*all_axes)) sweep.values.try_emplace(field, values);
  }
}

}  // namespace

bool looks_like_toml(std::string_view text) {
  bool has_sign = false;
  int statements = 0;
  int ours = 0;
  for (const auto raw_line : split(text, '\n')) {
    const auto line = trim_spaces(raw_line);
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with("[[sweep]]")) return true;
    const bool opens_sweep = line.starts_with('[') && line.find(kSweepKey) != std::string_view::npos;
    const auto equals = line.find('=');
    std::string key(equals == std::string_view::npos ? "" : trim_spaces(line.substr(0, equals)));
    std::erase_if(key, [](char letter) { return letter == '"' || letter == '\''; });
    const bool is_field = find_enum<Field>(key).has_value();
    has_sign = has_sign || opens_sweep || key == "c" || key == kSweepKey || (statements == 0 && is_field);
    ours += opens_sweep || is_field || key == kSweepKey ? 1 : 0;
    statements +=
        std::string_view("0123456789\"']").find(line[0]) == std::string_view::npos ? 1 : 0;  // no array's item
  }
  // A script may set `c` too. So a file whose lines are mostly of other things must also parse.
  return (has_sign || ours > 2) && (2 * ours > statements || is_toml(text));
}

void for_each_toml_sweep(std::string_view text, std::string_view source,
                         const std::function<void(const Sweep&)>& visit) {
  const toml::table root = parse_toml(text, source);
  Sweep top_level{.source = std::string(source)};
  read_toml_keys(root, source, true, top_level);
  const toml::node* tables = root.get(kSweepKey);
  if (tables == nullptr) {
    require_sizes(top_level);
    visit(top_level);
    return;
  }
  for (const toml::table* table : sweep_tables(*tables, source)) {
    Sweep sweep{.source = toml_place(source, table->source())};
    read_toml_keys(*table, source, false, sweep);
    inherit_values(top_level, sweep);
    require_sizes(sweep);
    visit(sweep);
  }
}

}  // namespace convtune
