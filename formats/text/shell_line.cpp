#include "formats/text/shell_line.hpp"

#include <algorithm>

namespace convtune {
namespace {

/// A placeholder such as `<id>` is none.
bool opens_redirection(std::string_view rest) {
  const std::size_t end = rest.find_first_of(" <>", 1);
  const bool is_placeholder = rest[0] == '<' && end != std::string_view::npos && end > 1 && rest[end] == '>';
  return !is_placeholder && (rest[0] == '<' || rest[0] == '>' || rest.starts_with("&>"));
}

/// Quotes may hold a file's name, or the commands of `sh -c`. So within them an operator must end its word.
bool ends_command(std::string_view rest, bool is_quoted) {
  const std::size_t length = std::min(rest.find_first_not_of("|&;"), rest.size());
  return length > 0 && (!is_quoted || length == rest.size() || rest[length] == ' ');
}

}  // namespace

std::vector<ShellCommand> shell_commands(std::string_view line) {
  std::vector<ShellCommand> commands(1);
  std::string word;
  bool is_quoted = false;
  const auto end_word = [&] {
    if (!word.empty()) commands.back().push_back(word);
    word.clear();
  };
  while (!line.empty() && (line[0] != '#' || !word.empty())) {
    std::size_t taken = 1;
    if (line.starts_with("\x1b[")) {
      taken = std::min(line.find_first_not_of("0123456789;", 2), line.size()) + 1;
    } else if (line[0] == ' ' || line[0] == '\t' || line.starts_with("\u00a0")) {
      end_word();
      taken = line.starts_with("\u00a0") ? 2 : 1;
    } else if (opens_redirection(line) && !word.starts_with('<')) {
      if (word.size() == 1) word.clear();  // the 2 of `2>&1`, or the start of an arrow
      end_word();
      commands.back().emplace_back(">");
      taken = line.find_first_not_of("<>&");
    } else if (ends_command(line, is_quoted)) {
      end_word();
      commands.emplace_back();
    } else if (line[0] == '\'' || line[0] == '"') {
      is_quoted = !is_quoted;
    } else if (line[0] != '\\') {
      word += line[0];
    }
    line.remove_prefix(std::min(taken, line.size()));
  }
  end_word();
  std::erase(commands, ShellCommand{});
  return commands;
}

ShellCommand without_redirections(std::span<const std::string> words) {
  ShellCommand kept;
  bool is_target = false;
  std::ptrdiff_t depth = 0;  // within `$(date -u)`
  for (const std::string& word : words) {
    is_target = word == ">" || (is_target && (depth > 0 || !word.starts_with('-')));
    if (is_target) depth += std::ranges::count(word, '(') - std::ranges::count(word, ')');
    if (!is_target) kept.push_back(word);
  }
  return kept;
}

}  // namespace convtune
