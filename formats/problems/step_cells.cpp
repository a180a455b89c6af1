#include "formats/problems/step_cells.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

/// As letters_and_digits writes them.
constexpr std::pair<std::string_view, Activation> kOtherActivationNames[] = {
    {"swish", Activation::silu},
    {"hswish", Activation::hardswish},
    {"hsigmoid", Activation::hardsigmoid},
    {"geluapproximatenone", Activation::gelu},
    {"geluapproximatetanh", Activation::gelutanh},
    {"gelupytorchtanh", Activation::gelutanh},
    {"tanhgelu", Activation::gelutanh}};

std::string letters_and_digits(std::string_view text) {
  std::string word(text);
  std::erase_if(word, [](char letter) { return std::string_view(" _-()='\"").find(letter) != std::string_view::npos; });
  return word;
}

/// The slope in `0.1`, `(0,1)` or `(negative_slope=0.1)`, as the canonical text has it. Empty if there is none.
std::string slope_text(std::string_view argument) {
  if (argument.starts_with('(') && argument.ends_with(')')) argument = argument.substr(1, argument.size() - 2);
  argument = trim_spaces(argument);
  for (const std::string_view keyword : {"negative_slope=", "slope=", "alpha="}) {
    if (argument.starts_with(keyword)) argument = trim_spaces(argument.substr(keyword.size()));
  }
  if (argument.empty()) return "";
  return fmt::format("{}", read_real("the slope of leakyrelu", argument, DecimalMark::point));
}

std::string canonical_step(std::string step) {
  // PyTorch prints this with a module, and it changes no value.
  for (const std::string_view in_place : {", inplace=true", ",inplace=true", "inplace=true"}) {
    if (const auto place = step.find(in_place); place != std::string::npos) step.erase(place, in_place.size());
  }
  const std::string_view leaky = name_of(Activation::leakyrelu);
  const std::size_t name_end = step.find_first_not_of("abcdefghijklmnopqrstuvwxyz_ ", step.find("relu"));
  if (name_end != std::string::npos && letters_and_digits(step.substr(0, name_end)) == leaky)
    return std::string(leaky) + slope_text(trim_spaces(std::string_view(step).substr(name_end)));
  std::string word = letters_and_digits(step);
  for (const auto& [other, activation] : kOtherActivationNames) {
    if (word == other) return std::string(name_of(activation));
  }
  return word;
}

std::string canonical_steps(std::string_view text) {
  if (text.empty()) return "none";
  std::vector<std::string> steps;
  for (const auto step : split(text, '+')) steps.push_back(canonical_step(lower_case(trim_spaces(step))));
  return fmt::format("{}", fmt::join(steps, "+"));
}

}  // namespace

Prologue read_prologue(std::string_view text) {
  constexpr std::string_view kMarkInAProblem = "pre:";
  if (text.starts_with(kMarkInAProblem)) text.remove_prefix(kMarkInAProblem.size());
  return parse_prologue(canonical_steps(text));
}

Epilogue read_epilogue(std::string_view text) { return parse_epilogue(canonical_steps(text)); }

}  // namespace convtune
