#include <fmt/format.h>

#include "cli/entry.hpp"
#include "cli/options/inputs.hpp"
#include "formats/problems/problem_csv.hpp"
#include "formats/problems/suites.hpp"

namespace convtune {
namespace {

struct ShapesOptions {
  InputRequest request;
  bool list_suites = false;
};

std::string suites_table() {
  std::string table;
  for (const Suite& suite : built_in_suites()) {
    const auto problems = read_inputs({.inputs = {std::string(suite.name)}}).layers.size();
    table += fmt::format("{:<28}{:>3} problems{}{}\n", suite.name, problems, suite.alias.empty() ? "" : ", also named ",
                         suite.alias);
  }
  return table;
}

ExitStatus run_shapes(const ShapesOptions& options) {
  const std::string text = options.list_suites ? suites_table() : to_problem_csv(load_layers(options.request));
  print_output(text);
  return ExitStatus::done;
}

}  // namespace

void add_shapes_command(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("shapes", "Print the inputs as the canonical problem CSV. Needs no GPU");
  ShapesOptions& options = run_if_chosen(command, action, run_shapes);
  add_input_options(command, options.request);
  command.add_flag("--list-suites", options.list_suites, "List the built-in suites")->excludes("INPUT");
  command.footer(R"(Examples:
  convtune shapes resnet50 --batch 1,8 --dtype fp16,bf16
  convtune shapes n32c64h56w56_k64r3s3_pad1_fp32_nchw
  convtune shapes --n 32 --c 64:512:x2 --h 28 --k c --r 1,3 --pad same > layers.csv
  convtune shapes --list-suites)");
}

}  // namespace convtune
