#include <fmt/format.h>
#include <sys/wait.h>

#include <cstring>

#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/outputs.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/importers/cudnn_log.hpp"
#include "formats/layer_list.hpp"
#include "formats/problems/problem_csv.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

struct CaptureOptions {
  std::string output;
  std::string program;
  std::vector<std::string> rest;  ///< `--` and the program's arguments
};

ExitStatus run_capture(const CaptureOptions& options) {
  if (!options.rest.empty() && options.rest.front() != "--") {
    throw InputError(fmt::format("unexpected '{}': put -- before the program and its arguments", options.rest.front()));
  }
  if (options.output == "-") throw InputError("--output: name a file, since the program keeps standard output");
  std::vector command{options.program};
  if (!options.rest.empty()) command.insert(command.end(), options.rest.begin() + 1, options.rest.end());
  // An argument may be the program's script or its data.
  check_output("--output", options.output, command, TableKind::problems);
  CudnnLogReader log("cuDNN's log", CudnnLogReader::OnDamage::skip);
  const int status = run_logged(command, log);
  if (WIFSIGNALED(status)) {
    print_error(
        fmt::format("{} ended by signal {} ({})", options.program, WTERMSIG(status), strsignal(WTERMSIG(status))));
  } else if (status != 0) {
    print_error(fmt::format("{} exited with status {}", options.program, WEXITSTATUS(status)));
  }

  std::vector<std::string> notes;
  LayerList list({});
  for (const StatedLayer& layer : log.finish(notes)) list.add(layer);
  const Inputs captured = list.finish(std::move(notes));
  replace_file(options.output, to_problem_csv(captured.layers));
  for (const auto& note : captured.notes) print_line("note: {}", note);
  print_line("wrote {} to {}", count_of(captured.layers.size(), "problem"), options.output);
  return status == 0 ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

void add_capture_command(CLI::App& app, Action& action) {
  const auto options = std::make_shared<CaptureOptions>();
  CLI::App& command = *app.add_subcommand("capture", "Run a program, and write the convolutions that it gives cuDNN");
  command.add_option("-o,--output", options->output, "The problem CSV to write")->type_name("FILE")->required();
  command.add_option("PROGRAM", options->program, "After --, the program and its arguments")->type_name("")->required();
  // Not a list option, which would take an argument such as [1,2] apart.
  command.prefix_command();
  command.footer(R"(Examples:
  convtune capture -o shapes.csv -- python train.py --steps 1
  convtune tune shapes.csv)");
  command.callback([options, &command, &action] {
    options->rest = command.remaining();
    action = [options] { return run_capture(*options); };
  });
}

}  // namespace convtune
