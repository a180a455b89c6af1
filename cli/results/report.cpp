#include <fmt/format.h>

#include <optional>

#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/outputs.hpp"
#include "cli/results/files.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "report/page/html.hpp"
#include "report/plots/roofline.hpp"
#include "report/terminal/summary.hpp"

namespace convtune {
namespace {

struct ReportOptions {
  std::vector<std::string> inputs;
  std::optional<std::string> html;
  std::optional<std::string> svg;
  std::string title;
  std::string note;
};

ExitStatus write_report(const ReportOptions& options) {
  if (options.html) check_report_output("--html", *options.html, {".html", ".htm"}, options.inputs);
  if (options.svg) check_report_output("--svg", *options.svg, {".svg"}, options.inputs);
  if (options.html && options.svg && is_same_file(*options.html, *options.svg))
    throw InputError(fmt::format("{}: --svg would overwrite the page: name two files", *options.svg));
  const std::vector<LayerResult> results = load_result_files(options.inputs);
  print_output(format_summary(results));
  if (options.svg) {
    replace_file(*options.svg, roofline_svg(results));
    print_line("Plots: {}", *options.svg);
  }
  if (options.html) {
    replace_file(*options.html, html_report(results, options.title, options.note));
    print_line("Report: {}", *options.html);
  }
  return ExitStatus::done;
}

}  // namespace

void add_report_command(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("report", "Show where the time goes, and what to do about it. Needs no GPU");
  ReportOptions& options = run_if_chosen(command, action, write_report);
  command.add_option("RESULTS", options.inputs, "Results CSVs from tune or bench, or caches; - is standard input")
      ->required();
  CLI::Option* html =
      command.add_option("--html", options.html, "Write the whole report here, as one page that needs no network")
          ->type_name("FILE");
  command.add_option("--svg", options.svg, "Write the plots alone here: each GPU's roofline and sweeps")
      ->type_name("FILE");
  command.add_option("--title", options.title, "The page's title")->needs(html);
  command.add_option("--note", options.note, "A notice for the top of the page")->needs(html);
  command.footer(R"(Examples:
  convtune report results.csv --html report.html
  convtune report h100.csv a100.csv --html report.html --title 'ResNet-50, batch 32'
  convtune cache export --format csv | convtune report - --svg roofline.svg)");
}

}  // namespace convtune
