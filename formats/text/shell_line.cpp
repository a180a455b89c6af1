#include "formats/text/shell_line.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace convtune {

std::vector<ShellCommand> shell_commands(std::string_view line) {
  std::vector<ShellCommand> commands(1);
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) commands.back().push_back(word);
    word.clear();
  };
  const auto skip_to = [&](std::size_t place) { line.remove_prefix(std::min(place, line.size())); };
  while (!line.empty() && (line[0] != '#' || !word.empty())) {
    if (line.starts_with("\x1b[")) {
      skip_to(line.find_first_not_of("0123456789;", 2));
    } else if (line.starts_with("\u00a0")) {
      end_word();
      skip_to(1);
    } else if (line[0] == '<' || line[0] == '>' || line.starts_with("&>")) {
      if (word.size() == 1 && to_integer(word)) word.clear();  // the 2 of `2>&1`
      end_word();
      commands.back().emplace_back(">");
      skip_to(line.find_first_not_of("<>&"));
      continue;
    } else if (line[0] == '|' || line[0] == '&' || line[0] == ';') {
      end_word();
      commands.emplace_back();
    } else if (line[0] == ' ' || line[0] == '\t') {
      end_word();
    } else if (line[0] != '\'' && line[0] != '"' && line[0] != '\\') {
      word += line[0];
    }
    skip_to(1);
  }
  end_word();
  std::erase(commands, ShellCommand{});
  return commands;
}

ShellCommand without_redirections(std::span<const std::string> words) {
  ShellCommand kept;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (words[i] != ">" && (i == 0 || words[i - 1] != ">")) kept.push_back(words[i]);
  }
  return kept;
}

}  // namespace convtune
