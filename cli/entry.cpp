#include "cli/entry.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <cerrno>

#include "cli/messages.hpp"
#include "core/error.hpp"
#include "core/files.hpp"

namespace convtune {
namespace {

/// Those that could have come where the arguments stopped making sense; none once a command has been chosen.
std::vector<std::string> awaited_commands(const CLI::App& app) {
  if (const auto chosen = app.get_subcommands(); !chosen.empty()) return awaited_commands(*chosen.front());
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  std::erase(names, "");  // a group of options
  return names;
}

/// If one is closed, the next file to be opened would take its number, and its text with it. Using it still fails.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int fail(ExitStatus status, std::string_view message) {
  print_error(message);
  return static_cast<int>(status);
}

}  // namespace

void print_error(std::string_view message) { print_line("convtune: {}", message); }

void print_output(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw_write_error("standard output", errno);
}

int parse_and_run(CLI::App& app, int argc, char** argv, const Action& action) {
  occupy_standard_streams();
  try {
    app.parse(argc, argv);
    return static_cast<int>(action());
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    if (const auto commands = awaited_commands(app); !commands.empty()) {
      return fail(ExitStatus::bad_input, fmt::format("name a command: {} (see --help)", fmt::join(commands, ", ")));
    }
    return fail(ExitStatus::bad_input, fmt::format("{} (see --help)", error.what()));
  } catch (const InputError& error) {
    return fail(ExitStatus::bad_input, error.what());
  } catch (const MachineError& error) {
    return fail(ExitStatus::machine_lacks, error.what());
  } catch (const std::bad_alloc&) {
    return fail(ExitStatus::machine_lacks, "the host is out of memory");
  } catch (const std::exception& error) {
    return fail(ExitStatus::failed, error.what());
  }
}

}  // namespace convtune
