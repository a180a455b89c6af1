#include "core/problem_text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

constexpr std::string_view kDigits = "0123456789";

constexpr std::string_view kPrologueMark = "pre:";
constexpr std::string_view kOutputMark = "out:";
constexpr std::string_view kConstantWord = "const";
constexpr std::array kSliceWords{std::pair{"xof", &Slices::x}, std::pair{"yof", &Slices::y},
                                 std::pair{"residualof", &Slices::residual}};

using AxisField = std::int64_t Axis::*;

std::string axes_text(const Problem& problem, AxisField field) {
  std::vector<std::int64_t> values{problem.h.*field, problem.w.*field};
  if (problem.is_3d()) values.insert(values.begin(), problem.d.*field);
  if (std::ranges::count(values, values[0]) == std::ssize(values)) values.resize(1);
  return fmt::format("{}", fmt::join(values, "x"));
}

std::int64_t part_number(std::string_view text) {
  if (const auto value = to_integer(text)) return *value;
  throw InputError(fmt::format("'{}' is not a whole number that fits 64 bits", text));
}

/// Takes `<letter><number>` off the front of `text`.
std::int64_t take_size(std::string_view& text, char letter) {
  const auto end = std::min(text.find_first_not_of(kDigits, 1), text.size());
  if (!text.starts_with(letter) || end < 2) {
    throw InputError(fmt::format("expected '{}' and a number, as in n32c64h56w56_k64r3s3_pad1", letter));
  }
  const std::int64_t value = part_number(text.substr(1, end - 1));
  text.remove_prefix(end);
  return value;
}

void set_axes(Problem& problem, bool has_depth, AxisField field, std::string_view text) {
  std::vector<Axis*> axes{&problem.h, &problem.w};
  if (has_depth) axes.insert(axes.begin(), &problem.d);
  const auto values = split(text, 'x');
  if (values.size() != 1 && values.size() != axes.size()) {
    throw InputError(fmt::format("'{}' should be one number, or {} joined by x", text, axes.size()));
  }
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i]->*field = part_number(values[values.size() == 1 ? 0 : i]);
}

/// Applies one part after the filter, and returns the name of what it set.
std::string_view apply_part(StatedProblem& stated, bool has_depth, std::string_view part) {
  Problem& problem = stated.problem;
  const std::string_view word = part.substr(0, part.find_first_of("-0123456789"));
  const std::string_view numbers = part.substr(word.size());
  for (const auto& [name, field] : {std::pair{"pad", &Axis::pad}, std::pair{"padend", &Axis::pad_end},
                                    std::pair{"stride", &Axis::stride}, std::pair{"dil", &Axis::dilation}}) {
    if (word != name) continue;
    set_axes(problem, has_depth, field, numbers);
    return word;
  }
  if (word == "g") {
    problem.groups = part_number(numbers);
    return word;
  }
  if (const auto dtype = find_enum<DataType>(part)) {
    problem.dtype = *dtype;
    stated.has_dtype = true;
    return "the data type";
  }
  if (const auto layout = find_enum<Layout>(part)) {
    problem.layout = *layout;
    stated.has_layout = true;
    return "the layout";
  }
  if (const auto pass = find_enum<Pass>(part)) {
    problem.pass = *pass;
    stated.has_pass = true;
    return "the pass";
  }
  for (const auto& [name, field] : kSliceWords) {
    if (word != name) continue;
    problem.slices.*field = part_number(numbers);
    return word;
  }
  if (part == kConstantWord) {
    problem.constant_filter = true;
    return part;
  }
  if (part.starts_with(kPrologueMark)) {
    problem.prologue = parse_prologue(part.substr(kPrologueMark.size()));
    return "the prologue";
  }
  if (part.starts_with(kOutputMark)) {
    problem.output_dtype = parse_enum<DataType>("output type", part.substr(kOutputMark.size()));
    return "the output's type";
  }
  if (!looks_like_epilogue(part)) {
    throw InputError(
        fmt::format("unknown part '{}': use pad, padend, stride, dil, g, xof, yof or residualof with a number, a data "
                    "type, layout, pass or epilogue, pre: with a prologue, out: with a data type, or const",
                    part));
  }
  problem.epilogue = parse_epilogue(part);
  return "the epilogue";
}

StatedProblem parse_parts(std::string_view text) {
  StatedProblem stated;
  Problem& problem = stated.problem;
  problem.n = take_size(text, 'n');
  problem.c = take_size(text, 'c');
  const bool has_depth = text.starts_with('d');
  if (has_depth) problem.d.size = take_size(text, 'd');
  problem.h.size = take_size(text, 'h');
  problem.w.size = take_size(text, 'w');
  if (text.starts_with('_')) text.remove_prefix(1);
  problem.k = take_size(text, 'k');
  if (has_depth) problem.d.taps = take_size(text, 't');
  problem.h.taps = take_size(text, 'r');
  problem.w.taps = take_size(text, 's');
  if (!text.empty() && !text.starts_with('_')) throw InputError(fmt::format("expected '_' before '{}'", text));

  std::set<std::string_view> given;
  for (const auto part : split(text.substr(text.empty() ? 0 : 1), '_')) {
    const auto name = apply_part(stated, has_depth, part);
    if (!given.insert(name).second) throw InputError(fmt::format("{} is given twice", name));
  }
  if (!given.contains("padend")) {
    for (Axis* axis : {&problem.d, &problem.h, &problem.w}) axis->pad_end = axis->pad;
  }
  stated.make_canonical();
  return stated;
}

}  // namespace

void StatedProblem::make_canonical() {
  const auto output_dtype = problem.output_dtype;
  problem = in_canonical_form(problem);
  // Taken for the default type's own, it would be lost once a flag gives another.
  if (!has_dtype) problem.output_dtype = output_dtype;
}

Problem StatedProblem::settled_part() const {
  if (has_dtype) return problem;
  Problem part = problem;
  part.output_dtype.reset();
  part.epilogue.tensor_scale = part.epilogue.output_scale = false;
  return part;
}

std::string size_text(const Problem& problem) {
  return fmt::format("{}{}x{}", problem.is_3d() ? fmt::format("{}x", problem.d.size) : "", problem.h.size,
                     problem.w.size);
}

std::string to_text(const Problem& problem) {
  const auto depth = [&](char letter, std::int64_t value) {
    return problem.is_3d() ? fmt::format("{}{}", letter, value) : std::string();
  };
  std::string text =
      fmt::format("n{}c{}{}h{}w{}_k{}{}r{}s{}", problem.n, problem.c, depth('d', problem.d.size), problem.h.size,
                  problem.w.size, problem.k, depth('t', problem.d.taps), problem.h.taps, problem.w.taps);
  const auto add = [&](std::string_view name, std::string_view value, std::string_view usual) {
    if (value != usual) text += fmt::format("_{}{}", name, value);
  };
  add("pad", axes_text(problem, &Axis::pad), "0");
  add("padend", axes_text(problem, &Axis::pad_end), axes_text(problem, &Axis::pad));
  add("stride", axes_text(problem, &Axis::stride), "1");
  add("dil", axes_text(problem, &Axis::dilation), "1");
  add("g", std::to_string(problem.groups), "1");
  text += fmt::format("_{}_{}", name_of(problem.dtype), name_of(problem.layout));
  add(kOutputMark, name_of(problem.output_type()), name_of(problem.dtype));
  add("", name_of(problem.pass), "fwd");
  add(kPrologueMark, to_text(problem.prologue), "none");
  add("", to_text(problem.epilogue), "none");
  for (const auto& [name, field] : kSliceWords) add(name, std::to_string(problem.slices.*field), "0");
  add("", problem.constant_filter ? kConstantWord : "", "");
  return text;
}

bool looks_like_problem(std::string_view text) {
  const auto end = text.find_first_not_of(kDigits, 1);
  return text.starts_with('n') && end > 1 && end != std::string_view::npos && text[end] == 'c';
}

StatedProblem parse_problem(std::string_view text, TypeIs type) {
  try {
    const StatedProblem stated = parse_parts(text);
    if (const auto defect = find_defect(type == TypeIs::final ? stated.problem : stated.settled_part()))
      throw InputError(*defect);
    return stated;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", text, error.what()));
  }
}

}  // namespace convtune
