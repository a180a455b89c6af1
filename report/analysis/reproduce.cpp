#include "report/analysis/reproduce.hpp"

#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "report/figures.hpp"

namespace convtune {

std::string shell_word(std::string_view text) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_+-.,:/";
  if (!text.empty() && text.find_first_not_of(plain) == std::string_view::npos) return std::string(text);
  return shell_quoted(printable(text));
}

std::string bench_command(const LayerResult& result) {
  return "convtune bench " + shell_word(to_text(result.layer.problem)) +
         (is_cpu(result.environment) ? " --device cpu" : "") + (result.l2 == L2Mode::warm ? " --warm" : "") +
         (result.objective == Objective::eager ? " --objective eager" : "");
}

std::string candidate_arguments(const Measurement& candidate) {
  return " --providers " + shell_word(candidate.provider) +
         (candidate.config.empty() ? "" : " --config " + shell_word(candidate.config));
}

}  // namespace convtune
