#include "formats/problems/sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

struct ValueRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t step = 1;
  bool multiplies = false;

  /// Compares before it computes, so that nothing overflows.
  std::optional<std::int64_t> after(std::int64_t value) const {
    if (multiplies ? value > last / step : value > last - step) return std::nullopt;
    return multiplies ? value * step : value + step;
  }
};

ValueRange parse_range(std::string_view text) {
  const auto fail = [&](std::string_view why) {
    return InputError(fmt::format("the range {} {}", excerpt(text), why));
  };
  const auto parts = split(text, ':');
  std::string_view step_text = parts.size() > 2 ? trim_spaces(parts[2]) : "1";
  const bool multiplies = step_text.starts_with('x') || step_text.starts_with('X') || step_text.starts_with('*');
  if (multiplies) step_text.remove_prefix(1);
  const auto first = to_integer(trim_spaces(parts[0]));
  const auto last = to_integer(trim_spaces(parts[1]));
  const auto step = to_integer(step_text);
  if (parts.size() > 3 || !first || !last || !step) throw fail("should read like 1:4, 8:64:8 or 64:512:x2");
  if (*first < 0) throw fail("starts below 0");
  if (*last < *first) throw fail("ends before it starts: write first:last:step");
  if (multiplies && (*first == 0 || *step < 2)) throw fail("never grows: start above 0 and multiply by at least 2");
  if (*step < 1) throw fail("needs a step of at least 1");
  return {*first, *last, *step, multiplies};
}

std::vector<std::string_view> split_outside_parentheses(std::string_view list) {
  std::vector<std::string_view> pieces;
  std::size_t start = 0;
  bool is_inside = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '(' || list[i] == ')') is_inside = list[i] == '(';
    if (list[i] != ',' || is_inside) continue;
    pieces.push_back(list.substr(start, i - start));
    start = i + 1;
  }
  pieces.push_back(list.substr(start));
  return pieces;
}

bool opens_with_digit(std::string_view text) { return text.find_first_of("0123456789") == 0; }

std::size_t count_combinations(const Sweep& sweep) {
  double combinations = 1;
  for (const auto& [field, values] : sweep.values) combinations *= static_cast<double>(values.size());
  if (combinations > static_cast<double>(kMaxProblems)) {
    throw InputError(fmt::format("{}: {:.12g} combinations are over the limit of {}: shorten a list", sweep.source,
                                 combinations, kMaxProblems));
  }
  return static_cast<std::size_t>(combinations);
}

StatedLayer read_combination(const Sweep& sweep, std::size_t index, std::size_t combinations) {
  FieldTexts texts;
  std::size_t period = combinations;
  for (const auto& [field, values] : sweep.values) {
    period /= values.size();
    texts[field] = values[index / period % values.size()];
  }
  if (texts[Field::w].empty()) texts[Field::w] = texts[Field::h];
  if (texts[Field::kernel_size].empty()) {
    if (texts[Field::s].empty()) texts[Field::s] = texts[Field::r];
    if (texts[Field::t].empty() && !texts[Field::d].empty()) texts[Field::t] = texts[Field::r];
  }
  return with_place(sweep.source, [&] { return read_fields(texts); });
}

}  // namespace

std::vector<std::string> list_items(std::string_view list) {
  std::vector<std::string> values;
  const auto add = [&](std::string value) {
    if (values.size() == kMaxProblems) {
      throw InputError(fmt::format("{} has over {} values, which is the limit", excerpt(list), kMaxProblems));
    }
    values.push_back(std::move(value));
  };
  if (list.empty()) throw InputError("no value is given");
  for (const auto piece : split_outside_parentheses(list)) {
    const auto item = trim_spaces(piece);
    if (item.empty()) throw InputError(fmt::format("the list {} has an empty item", excerpt(list)));
    if (!values.empty() && item.size() == 3 && item[0] == '0' && to_integer(item)) {
      throw InputError(fmt::format("in {} a comma separates the items: write thousands without one", excerpt(list)));
    }
    if (item.find(':') == std::string_view::npos || item.starts_with("pre:")) {
      add(std::string(item));
    } else {
      const ValueRange range = parse_range(item);
      for (std::optional value = range.first; value; value = range.after(*value)) add(std::to_string(*value));
    }
  }
  return values;
}

std::vector<std::string> expand_list(Field field, std::string_view list) {
  auto values = list_items(list);
  const bool holds_steps = field == Field::prologue || field == Field::epilogue;
  if (holds_steps && std::ranges::any_of(std::span(values).subspan(1), opens_with_digit)) {
    throw InputError(
        fmt::format("in {} a comma separates the items: write a slope with a decimal point", excerpt(list)));
  }
  for (const std::string& value : values) check_field(field, value);
  return values;
}

std::vector<std::string_view> missing_sizes(const Sweep& sweep) {
  std::vector<std::string_view> missing;
  for (const Field field : {Field::c, Field::h, Field::k, Field::r}) {
    if (field == Field::r && sweep.values.contains(Field::kernel_size)) continue;
    if (!sweep.values.contains(field)) missing.push_back(name_of(field));
  }
  return missing;
}

std::vector<StatedLayer> expand_sweep(const Sweep& sweep, std::vector<std::string>& notes) {
  const std::size_t combinations = count_combinations(sweep);
  std::vector<StatedLayer> layers;
  SkippedCombinations skipped;
  for (std::size_t index = 0; index < combinations; ++index) {
    StatedLayer layer = read_combination(sweep, index, combinations);
    if (!skipped.skips(layer.stated.settled_part())) layers.push_back(std::move(layer));
  }
  if (layers.empty()) skipped.fail(sweep.source);
  skipped.report(sweep.source, notes);
  return layers;
}

bool SkippedCombinations::skips(const Problem& problem) {
  const auto defect = find_defect(problem);
  if (defect && count_++ == 0) first_ = fmt::format("{}: {}", to_text(problem), *defect);
  return defect.has_value();
}

void SkippedCombinations::fail(std::string_view source) const {
  if (count_ == 1) throw InputError(fmt::format("{}: {}", source, first_));
  throw InputError(fmt::format("{}: all {} combinations are impossible; the first: {}", source, count_, first_));
}

void SkippedCombinations::report(std::string_view source, std::vector<std::string>& notes) const {
  if (count_ == 0) return;
  notes.push_back(fmt::format("{}: skipped {} impossible {} {}", source, count_,
                              count_ == 1 ? "combination:" : "combinations; the first:", first_));
}

}  // namespace convtune
