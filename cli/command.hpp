#pragma once

#include <functional>
#include <memory>

#include <CLI/CLI.hpp>

namespace convtune {

enum class ExitStatus { done = 0, failed = 1, bad_input = 2, machine_lacks = 3 };

/// What the chosen command does, once parsing has succeeded. It may throw InputError or MachineError.
using Action = std::function<ExitStatus()>;

/// Adds a command and its arguments to `parent`. When the command is chosen, it sets `action`.
using AddCommand = void(CLI::App& parent, Action& action);

/// Every command, in the order of the help. Each function is defined in its command's file.
#define CONVTUNE_COMMANDS                                                                                              \
  add_shapes_command, add_capture_command, add_bench_command, add_tune_command, add_cache_command, add_report_command, \
      add_compare_command, add_doctor_command
AddCommand CONVTUNE_COMMANDS;

/// Makes `run` the action if `command` is chosen. Returns its options, for the arguments to fill.
template <class Options>
Options& run_if_chosen(CLI::App& command, Action& action, ExitStatus (*run)(const Options&)) {
  const auto options = std::make_shared<Options>();
  command.callback([options, run, &action] { action = [options, run] { return run(*options); }; });
  return *options;
}

}  // namespace convtune
