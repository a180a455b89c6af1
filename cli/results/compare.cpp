#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/options/search.hpp"
#include "cli/outputs.hpp"
#include "cli/results/files.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/problem_text.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/text_file.hpp"
#include "report/compare/writers.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

struct CompareOptions {
  std::string old_run;
  std::string new_run;
  std::string role = "winner";
  std::optional<std::string> html;
  std::optional<std::string> markdown;
  std::optional<std::string> fail_above;
  bool list_all = false;
};

/// The sign is required, since 0.05 could mean either 5% or a hundredth of that.
double parse_fail_share(std::string_view text) {
  const auto percent = read_quantity(text, {{"%", 1}});
  if (!percent || !text.ends_with('%'))
    throw InputError(
        fmt::format("--fail-above {}: give a percentage with its sign, such as 5% or 2.5%", excerpt(text)));
  return *percent / 100;
}

void check_compare_options(const CompareOptions& options) {
  const std::vector inputs{options.old_run, options.new_run};
  if (options.old_run == "-" && options.new_run == "-") throw InputError("OLD and NEW cannot both be standard input");
  if (options.html) check_report_output("--html", *options.html, {".html", ".htm"}, inputs);
  if (options.markdown && options.markdown != "-")
    check_report_output("--markdown", *options.markdown, {".md", ".markdown", ".txt"}, inputs);
  if (options.html && options.markdown && is_same_file(*options.html, *options.markdown))
    throw InputError(fmt::format("{}: --markdown would overwrite the page: name two files", *options.html));
}

std::string why_nothing_compares(const RunComparison& comparison) {
  if (!comparison.never_valid.empty()) {
    return fmt::format("neither has a valid time for `{}` on a problem that they share: see --role",
                       name_of(comparison.role));
  }
  if (comparison.old_devices.size() > 1 || comparison.new_devices.size() > 1)
    return "they share no problem on the same device: to compare different devices, give each a file of its own";
  return fmt::format("they share no problem (one has {}, the other {}): measure the same shapes, types and layouts",
                     to_text(comparison.only_old.front()->layer.problem),
                     to_text(comparison.only_new.front()->layer.problem));
}

ExitStatus check_regressions(const RunComparison& comparison, double share) {
  std::vector<const ComparedProblem*> regressed;
  std::size_t doubtful = 0;
  for (const ComparedProblem& problem : comparison.problems) {
    if (regressed_beyond(problem, share)) {
      regressed.push_back(&problem);
    } else if (problem.has_both() && problem.ratio() > 1 + share) {
      ++doubtful;
    }
  }
  if (doubtful > 0) {
    print_line("warning: the median is over {:g}% slower on {}, but the intervals touch: measure again", 100 * share,
               count_of(doubtful, "problem"));
  }
  if (!comparison.only_old.empty()) {
    print_line("warning: the new run lacks {} of the old, which --fail-above cannot check",
               count_of(comparison.only_old.size(), "problem"));
  }
  if (regressed.empty()) return ExitStatus::done;
  print_error(fmt::format("{} broken or over {:g}% slower; the worst is {}", count_of(regressed.size(), "problem"),
                          100 * share, label_of(regressed.front()->result->layer)));
  return ExitStatus::failed;
}

ExitStatus compare_files(const CompareOptions& options) {
  check_compare_options(options);
  const auto role = parse_enum<Role>("role", lower_case(options.role));
  const auto share = options.fail_above ? std::optional(parse_fail_share(*options.fail_above)) : std::nullopt;
  const std::vector<LayerResult> old_run = load_result_files({options.old_run});
  const std::vector<LayerResult> new_run = load_result_files({options.new_run});
  const std::string old_name = source_name(options.old_run);
  const std::string new_name = source_name(options.new_run);
  const RunComparison comparison = compare_runs(old_run, new_run, role);
  if (comparison.problems.empty())
    throw InputError(fmt::format("{} and {}: {}", old_name, new_name, why_nothing_compares(comparison)));

  const ComparisonWording wording = word_comparison(comparison, old_name, new_name, format_time);
  print_output((options.markdown == "-" ? comparison_markdown : comparison_text)(wording, options.list_all));
  if (options.markdown && options.markdown != "-") {
    replace_file(*options.markdown, comparison_markdown(wording, options.list_all));
    print_line("Markdown: {}", *options.markdown);
  }
  if (options.html) {
    replace_file(*options.html, comparison_html(word_comparison(comparison, old_name, new_name, typeset_time)));
    print_line("Page: {}", *options.html);
  }
  return share ? check_regressions(comparison, *share) : ExitStatus::done;
}

}  // namespace

void add_compare_command(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("compare", "Compare two runs, problem by problem. Needs no GPU");
  CompareOptions& options = run_if_chosen(command, action, compare_files);
  command.add_option("OLD", options.old_run, "A results CSV or a cache; - is standard input")->required();
  command.add_option("NEW", options.new_run, "The same, from another cuDNN, GPU or release")->required();
  command.add_option("--role", options.role, "Whose time to compare: winner, cudnn_best, heuristic, find or get_v7")
      ->type_name("ROLE")
      ->capture_default_str();
  command
      .add_option("--fail-above", options.fail_above,
                  "Exit with 1 if a problem is clearly slower by more than this, or has lost its valid time")
      ->type_name("PERCENT%");
  command.add_option("--markdown", options.markdown, "Write Markdown here too; - prints it in place of the text")
      ->type_name("FILE");
  command.add_option("--html", options.html, "Write a page here too")->type_name("FILE");
  command.add_flag("--all", options.list_all, "List every problem, not only the largest changes");
  command.footer(R"(Examples:
  convtune compare a100.csv h100.csv --html comparison.html
  convtune compare h100.csv results.csv --fail-above 5% --markdown -)");
}

}  // namespace convtune
