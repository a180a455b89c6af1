#include "cli/outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/non_inputs.hpp"
#include "formats/problems/problem_table.hpp"
#include "formats/results/results_csv.hpp"
#include "formats/text/text_file.hpp"

namespace convtune {
namespace {

/// Empty unless it is a text file that can be read.
std::string opening_text(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  try {
    return decode_text(InputFile(path).next_block(), path);
  } catch (const InputError&) {
    return "";
  }
}

std::optional<std::string_view> worth_keeping_at(const std::string& output, const std::vector<std::string>& inputs,
                                                 TableKind own) {
  const auto is_output = [&](const std::string& input) {
    std::error_code ignored;
    const std::filesystem::path file = input == "-" ? "/dev/stdin" : input;
    return std::filesystem::is_regular_file(file, ignored) && is_same_file(file, output);
  };
  if (std::ranges::any_of(inputs, is_output)) return "an input";
  const std::string text = opening_text(output);
  if (opens_as_cache(text)) return "a cache";
  if (!has_problem_header(text)) return std::nullopt;
  const TableKind kind = is_results_csv(text) ? TableKind::results : TableKind::problems;
  if (kind == own) return std::nullopt;
  return kind == TableKind::results ? "a file of results" : "a list of problems";
}

}  // namespace

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code error;
  return std::filesystem::equivalent(a, b, error) ||
         std::filesystem::weakly_canonical(std::filesystem::absolute(a), error) ==
             std::filesystem::weakly_canonical(std::filesystem::absolute(b), error);
}

void check_output(std::string_view flag, const std::string& output, const std::vector<std::string>& inputs,
                  TableKind own) {
  if (const auto kept = worth_keeping_at(output, inputs, own))
    throw InputError(fmt::format("{}: {} would overwrite {}: name another file", output, flag, *kept));
  check_writable(output);
}

}  // namespace convtune
