// Text for terminals. Widths count characters of UTF-8, not bytes.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.hpp"

namespace convtune {

/// Printable, and broken between words. A word longer than `width` has a line to itself.
std::vector<std::string> break_lines(std::string_view text, std::size_t width);

inline constexpr std::size_t kTerminalColumns = 120;

/// A paragraph that fits the terminal, with its further lines indented more. Ends in a newline.
std::string wrap(std::string_view text, std::size_t indent = 0);

enum class Align { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
  /// If not 0, the column gives way, down to this width, when the table is wider than the terminal. Left ones go first.
  std::size_t least_width = 0;
};

using TableRow = std::vector<std::string>;

/// The titles and the rows, a line each, with every cell printable. A column whose cells are all empty is left out.
std::string format_table(const std::vector<Column>& columns, const std::vector<TableRow>& rows, std::size_t indent = 0);

}  // namespace convtune
