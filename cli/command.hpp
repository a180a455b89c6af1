#pragma once

#include <functional>

#include <CLI/CLI.hpp>

namespace convtune {

enum class ExitStatus { done = 0, failed = 1, bad_input = 2, machine_lacks = 3 };

/// What the chosen command does. A command sets it from its CLI11 callback, and main runs it once parsing has
/// succeeded. It may throw InputError or MachineError: main prints the message and gives the exit status.
using Action = std::function<ExitStatus()>;

void add_shapes_command(CLI::App& app, Action& action);
void add_capture_command(CLI::App& app, Action& action);
void add_bench_command(CLI::App& app, Action& action);
void add_tune_command(CLI::App& app, Action& action);
void add_cache_command(CLI::App& app, Action& action);
void add_report_command(CLI::App& app, Action& action);
void add_compare_command(CLI::App& app, Action& action);
void add_doctor_command(CLI::App& app, Action& action);

}  // namespace convtune
