#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "core/files.hpp"
#include "core/text.hpp"

namespace convtune {

/// Writes to standard error. If that fails, as on a full disk or a closed pipe, the text is lost and nothing else
/// changes.
inline void write_message(std::string_view text) {
  const auto usual = std::signal(SIGPIPE, SIG_IGN);
  write_all(STDERR_FILENO, text);
  std::signal(SIGPIPE, usual);
}

/// One printable line of it.
template <class... Arguments>
void print_line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_message(printable(fmt::format(format, std::forward<Arguments>(arguments)...)) + '\n');
}

}  // namespace convtune
