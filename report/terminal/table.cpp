#include "report/terminal/table.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace convtune {
namespace {

constexpr std::size_t kGap = 2;

bool is_continuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

/// The bytes of the character that `text` opens with; 0 if it is malformed or not for showing.
std::size_t printable_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const std::size_t bytes = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC2 || lead > 0xF4 || text.size() < bytes) return 0;
  char32_t code = lead & (0x7FU >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (!is_continuation(byte)) return 0;
    code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  const char32_t least = bytes == 4 ? 0x10000 : bytes == 3 ? 0x800 : 0xA0;  // below 0xA0 are the C1 controls
  const bool is_character =
      code >= least && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) && code != 0xFFFE && code != 0xFFFF;
  const bool reorders_the_line = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return is_character && !reorders_the_line ? bytes : 0;
}

/// Where character `index` starts.
std::size_t byte_of(std::string_view text, std::size_t index) {
  for (std::size_t byte = 0; byte < text.size(); ++byte) {
    if (!is_continuation(text[byte]) && index-- == 0) return byte;
  }
  return text.size();
}

/// 0 for a column that is left out.
std::vector<std::size_t> column_widths(const std::vector<Column>& columns, const std::vector<TableRow>& rows,
                                       std::size_t indent) {
  std::vector<std::size_t> widths(columns.size());
  std::size_t total = indent;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    for (const TableRow& row : rows) widths[i] = std::max(widths[i], text_width(row.at(i)));
    if (widths[i] == 0) continue;
    widths[i] = std::max(widths[i], text_width(columns[i].title));
    total += widths[i] + kGap;
  }
  for (std::size_t i = 0; i < columns.size() && total > kTerminalColumns + kGap; ++i) {
    if (columns[i].least_width == 0 || widths[i] <= columns[i].least_width) continue;
    const std::size_t given = std::min(widths[i] - columns[i].least_width, total - kTerminalColumns - kGap);
    widths[i] -= given;
    total -= given;
  }
  return widths;
}

std::string table_line(const std::vector<Column>& columns, const std::vector<std::size_t>& widths, const TableRow& row,
                       std::size_t indent) {
  std::string line(indent, ' ');
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (widths[i] == 0) continue;
    const std::string cell = shorten(row.at(i), widths[i]);
    const std::size_t slack = widths[i] - text_width(cell);
    const std::size_t before = columns[i].align == Align::right ? slack : 0;
    line.append(before, ' ').append(cell).append(slack - before + kGap, ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

}  // namespace

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t bytes = printable_bytes(text);
    safe += bytes == 0 ? "?" : text.substr(0, bytes);
    text.remove_prefix(std::max<std::size_t>(bytes, 1));
  }
  return safe;
}

std::size_t text_width(std::string_view text) {
  const std::string safe = printable(text);
  return safe.size() - static_cast<std::size_t>(std::ranges::count_if(safe, is_continuation));
}

std::string shorten(std::string_view text, std::size_t width) {
  constexpr std::string_view dots = "...";
  std::string safe = printable(text);
  const std::size_t length = text_width(safe);
  if (length <= width) return safe;
  if (width <= dots.size()) return safe.substr(0, byte_of(safe, width));
  const std::size_t tail = (width - dots.size()) / 2;
  const std::size_t head_end = byte_of(safe, width - dots.size() - tail);
  return safe.replace(head_end, byte_of(safe, length - tail) - head_end, dots);
}

std::vector<std::string> break_lines(std::string_view text, std::size_t width) {
  std::vector<std::string> lines;
  const std::string safe = printable(text);
  for (const std::string_view word : split(safe, ' ')) {
    if (!lines.empty() && text_width(lines.back()) + 1 + text_width(word) <= width) {
      lines.back().append(" ").append(word);
    } else if (!word.empty()) {
      lines.emplace_back(word);
    }
  }
  return lines;
}

std::string wrap(std::string_view text, std::size_t indent) {
  constexpr std::size_t hanging = 4;
  std::string wrapped;
  for (const std::string& line : break_lines(text, kTerminalColumns - indent - hanging)) {
    wrapped.append(wrapped.empty() ? indent : indent + hanging, ' ').append(line).push_back('\n');
  }
  return wrapped;
}

std::string format_table(const std::vector<Column>& columns, const std::vector<TableRow>& rows, std::size_t indent) {
  if (rows.empty()) return "";
  const std::vector<std::size_t> widths = column_widths(columns, rows, indent);
  TableRow titles;
  for (const Column& column : columns) titles.push_back(column.title);
  std::string text = table_line(columns, widths, titles, indent);
  for (const TableRow& row : rows) text += table_line(columns, widths, row, indent);
  return text;
}

}  // namespace convtune
