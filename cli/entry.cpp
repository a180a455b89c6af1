#include "cli/entry.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "core/error.hpp"
#include "core/files.hpp"
#include "report/table.hpp"

namespace convtune {
namespace {

int fail(ExitStatus status, std::string_view message) {
  print_error(message);
  return static_cast<int>(status);
}

}  // namespace

void print_error(std::string_view message) { fmt::print(stderr, "convtune: {}\n", printable(message)); }

void print_output(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw_write_error("standard output", errno);
}

int parse_and_run(CLI::App& app, int argc, char** argv, const Action& action) {
  try {
    app.parse(argc, argv);
    return static_cast<int>(action());
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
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
