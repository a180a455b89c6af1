// Command lines as they stand in scripts and logs.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace convtune {

using ShellCommand = std::vector<std::string>;

/// Splits at `&&`, `|`, `;` and their like, up to the line's comment, and drops quotes, escapes and a terminal's colour
/// codes. No command is empty. A redirection's operator stays, as the word `>`: before the program, it may be a prompt.
std::vector<ShellCommand> shell_commands(std::string_view line);

/// Without each `>` and what follows it up to the next flag.
ShellCommand without_redirections(std::span<const std::string> words);

}  // namespace convtune
