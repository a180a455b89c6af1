#include "report/terminal/table.hpp"

#include <algorithm>

namespace convtune {
namespace {

constexpr std::size_t kGap = 2;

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
