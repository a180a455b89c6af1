#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <utility>

#include "core/files.hpp"

namespace convtune {

/// Writes to standard error. If that fails, as on a full disk, the message is lost and nothing else changes.
template <class... Arguments>
void print_message(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  write_all(STDERR_FILENO, fmt::format(format, std::forward<Arguments>(arguments)...));
}

}  // namespace convtune
