#include <fmt/format.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "cli/entry.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/cell_text.hpp"
#include "formats/results_csv.hpp"
#include "report/roofline.hpp"
#include "report/summary.hpp"

namespace convtune {
namespace {

struct ReportOptions {
  std::vector<std::string> inputs;
  std::optional<std::string> svg;
};

void check_report_output(const std::string& output, const std::vector<std::string>& inputs) {
  if (output.empty() || output == "-") throw InputError("--svg needs a file: the summary goes to standard output");
  for (const std::string& input : inputs) {
    std::error_code missing;
    if (std::filesystem::equivalent(input == "-" ? "/dev/stdin" : input, output, missing)) {
      throw InputError(fmt::format("{}: the plot would overwrite these results: name another file", output));
    }
  }
  // `report --svg *.csv` takes the first of the results for the output.
  if (const auto extension = std::filesystem::path(output).extension();
      !extension.empty() && lower_case(extension.string()) != ".svg") {
    throw InputError(fmt::format("{}: --svg names the plot to write, not results: give it a .svg file", output));
  }
  check_writable(output);
}

ExitStatus write_report(const ReportOptions& options) {
  if (options.svg) check_report_output(*options.svg, options.inputs);
  std::vector<LayerResult> results;
  for (const std::string& input : options.inputs) {
    for (LayerResult& result : read_results(input)) results.push_back(std::move(result));
  }
  if (results.empty()) {
    throw InputError(fmt::format("{}: no results: write some with `convtune tune --csv` or `convtune bench --csv`",
                                 fmt::join(options.inputs, ", ")));
  }
  print_output(format_summary(results));
  if (options.svg) {
    replace_file(*options.svg, roofline_svg(results));
    fmt::print(stderr, "Roofline: {}\n", *options.svg);
  }
  return ExitStatus::done;
}

}  // namespace

void add_report_command(CLI::App& app, Action& action) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App* report = app.add_subcommand("report", "Summarise result files, and draw their roofline. Needs no GPU");
  report->add_option("RESULTS", options->inputs, "Results CSVs from tune or bench; - is standard input")->required();
  report->add_option("--svg", options->svg, "Write the roofline here, one panel a GPU")->type_name("FILE");
  report->footer(R"(Examples:
  convtune report results.csv
  convtune report h100.csv a100.csv --svg roofline.svg
  convtune cache export --format csv | convtune report - --svg roofline.svg)");
  report->callback([options, &action] { action = [options] { return write_report(*options); }; });
}

}  // namespace convtune
