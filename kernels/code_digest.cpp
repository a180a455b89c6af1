#include "kernels/code_digest.hpp"

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include "kernels/disk_cache.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

bool is_word_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

bool could_join(char before, char after) {
  constexpr std::string_view operators = "+-*/%&|^<>=!:.#";
  const auto is_operator = [&](char letter) { return operators.find(letter) != std::string_view::npos; };
  return (is_word_letter(before) && is_word_letter(after)) || (is_operator(before) && is_operator(after));
}

/// Of the comment or the white space that opens the text, other than a line's end. 0 if there is none.
std::size_t blank_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  if (text.starts_with("\\\n")) return 2;
  return text[0] == ' ' || text[0] == '\t' || text[0] == '\r' ? 1 : 0;
}

/// Of the string or character literal that opens the text.
std::size_t literal_length(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

std::vector<std::string> includes_in(std::string_view code) {
  constexpr std::string_view opening = "#include \"";
  std::vector<std::string> paths;
  for (auto at = code.find(opening); at != std::string_view::npos; at = code.find(opening)) {
    code.remove_prefix(at + opening.size());
    paths.emplace_back(code.substr(0, code.find('"')));
  }
  return paths;
}

}  // namespace

std::string bare_code(std::string_view text) {
  std::string code;
  bool is_in_directive = false;
  bool is_after_blank = false;
  while (!text.empty()) {
    const char letter = text[0];
    if (const std::size_t blank = letter == '\n' ? 1 : blank_length(text); blank > 0) {
      if (letter == '\n' && std::exchange(is_in_directive, false)) code += '\n';
      text.remove_prefix(blank);
      is_after_blank = true;
      continue;
    }
    const char last = code.empty() ? '\n' : code.back();
    if (letter == '#' && !std::exchange(is_in_directive, true)) {
      code.append(last == '\n' ? 0 : 1, '\n');
    } else if (is_after_blank && (is_in_directive || could_join(last, letter))) {
      code += ' ';
    }
    const bool is_digit_separator = letter == '\'' && !is_after_blank && is_word_letter(last);
    const std::size_t length = letter == '"' || (letter == '\'' && !is_digit_separator) ? literal_length(text) : 1;
    code += text.substr(0, length);
    text.remove_prefix(length);
    is_after_blank = false;
  }
  return code;
}

CodeDigests::CodeDigests(std::span<const EmbeddedFile> headers) {
  for (const EmbeddedFile& header : headers) {
    const std::string code = bare_code(header.text);
    headers_[std::string(header.path)] = {digest(code), includes_in(code)};
  }
}

std::string CodeDigests::of_includes(std::string_view source) const {
  std::set<std::string> reached;
  for (std::vector<std::string> waiting = includes_in(source); !waiting.empty();) {
    const auto header = headers_.find(waiting.back());
    waiting.pop_back();
    if (header == headers_.end() || !reached.insert(header->first).second) continue;
    waiting.insert(waiting.end(), header->second.includes.begin(), header->second.includes.end());
  }
  std::string all;
  for (const std::string& path : reached) all += headers_.at(path).digest;
  return digest(all);
}

std::string kernel_code_version(std::span<const std::string> paths) {
  static const CodeDigests digests(kernel_sources());
  std::string source;
  for (const std::string& path : paths) source += include_line(path);
  return digests.of_includes(source).substr(0, 8);
}

}  // namespace convtune
