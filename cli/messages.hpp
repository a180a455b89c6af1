#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "core/files.hpp"
#include "core/text.hpp"

namespace convtune {

/// Writes one printable line to standard error. If that fails, as on a full disk, the message is lost and nothing else
/// changes.
template <class... Arguments>
void print_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_all(STDERR_FILENO, printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + '\n');
}

}  // namespace convtune
