// What both programs do around their work.
#pragma once

#include <string_view>

#include "cli/command.hpp"

namespace convtune {

/// Parses the arguments, runs what they chose, and turns an error into one line on standard error and an exit status.
int parse_and_run(CLI::App& app, int argc, char** argv, const Action& action);

void print_error(std::string_view message);

/// Throws if standard output takes no more, as on a full disk.
void print_output(std::string_view text);

}  // namespace convtune
