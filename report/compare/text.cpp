// The comparison for a terminal, and in Markdown.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "report/compare/writers.hpp"
#include "report/terminal/table.hpp"

namespace convtune {
namespace {

constexpr std::size_t kMostListedLosses = 30;
constexpr std::size_t kMostListedGains = 10;

/// Long problems may differ only in the middle, which a narrow column leaves out.
std::size_t least_layer_width(const std::vector<TableRow>& rows) {
  const auto distinct_at = [&](std::size_t width) {
    std::set<std::string> labels;
    for (const TableRow& row : rows) labels.insert(shorten(row.front(), width));
    return labels.size();
  };
  const std::size_t all = distinct_at(std::string::npos);
  std::size_t width = 24;
  while (distinct_at(width) < all) width += width / 4;
  return width;
}

std::vector<Column> comparison_columns(const std::vector<TableRow>& rows) {
  return {{"layer", Align::left, least_layer_width(rows)},
          {"device", Align::left, 12},
          {"calls", Align::right},
          {"old", Align::right},
          {"new", Align::right},
          {"change", Align::right},
          {"time lost", Align::right},
          {"verdict"},
          {"choice", Align::left, 20}};
}

/// `quote` is given all text that came from the files.
template <class Quote>
std::vector<TableRow> listed_rows(const ComparisonWording& wording, bool list_all, Quote quote) {
  // With --batch, --size, --dtype or --pass, one name stands for several problems.
  std::map<std::pair<std::string, std::string>, int> uses;
  for (const ComparedRow& row : wording.rows) ++uses[{row.layer, row.device}];
  std::vector<TableRow> rows;
  for (const ComparedRow& row : wording.rows) {
    if (!list_all && row.problem->change == Change::same) continue;
    const std::string layer = uses[{row.layer, row.device}] > 1 ? row.layer + ' ' + row.shape : row.layer;
    rows.push_back({quote(layer), quote(row.device), row.count, row.before, row.after, row.change, row.lost,
                    std::string(name_of(row.problem->change)), quote(row.choice)});
  }
  if (!list_all && rows.size() > kMostListedLosses + kMostListedGains + 1) {
    const auto gap = rows.erase(rows.begin() + kMostListedLosses + 1, rows.end() - kMostListedGains) - 1;
    *gap = TableRow(gap->size());
    gap->front() = "...";
  }
  return rows;
}

std::string unlisted_line(const ComparisonWording& wording, const std::vector<TableRow>& rows) {
  const auto listed = std::ranges::count_if(rows, [](const TableRow& row) { return !row.back().empty(); });
  const auto unlisted = std::ssize(wording.rows) - listed;
  return unlisted == 0 ? "" : fmt::format("{} not listed; --all lists every problem.", unlisted);
}

/// A code span, in which no markup, link or mention takes effect. In a table, a bar must be escaped even there.
std::string markdown_code(std::string_view text, bool is_in_table) {
  if (text.empty()) return "";
  std::string code;
  for (const char letter : printable(text)) code += letter == '|' && is_in_table ? "\\|" : std::string(1, letter);
  std::string fence = "`";
  while (code.find(fence) != std::string::npos) fence += '`';
  return fmt::format("{0}{1}{2}{1}{0}", fence, fence.size() > 1 ? " " : "", code);
}

std::string markdown_table(const std::vector<Column>& columns, const std::vector<TableRow>& rows) {
  std::vector<std::string> lines(rows.size() + 2, "|");
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (std::ranges::all_of(rows, [&](const TableRow& row) { return row[i].empty(); })) continue;
    lines[0] += fmt::format(" {} |", columns[i].title);
    lines[1] += columns[i].align == Align::right ? "---:|" : "---|";
    for (std::size_t row = 0; row < rows.size(); ++row) lines[row + 2] += fmt::format(" {} |", rows[row][i]);
  }
  return rows.empty() ? "" : fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace

std::string comparison_text(const ComparisonWording& wording, bool list_all) {
  const auto rows = listed_rows(wording, list_all, std::identity{});
  std::string text = wrap("Old: " + wording.old_run) + wrap("New: " + wording.new_run) + '\n';
  text += format_table(comparison_columns(rows), rows, 2) + wrap(unlisted_line(wording, rows), 2) + '\n';
  for (const NamedList& list : wording.uncompared)
    text += wrap(fmt::format("{}{}", list.lead, fmt::join(list.names, ", ")));
  return text + wrap(wording.method) + '\n' + wrap(wording.tally) + wrap(wording.headline);
}

std::string comparison_markdown(const ComparisonWording& wording, bool list_all) {
  const auto rows = listed_rows(wording, list_all, [](std::string_view text) { return markdown_code(text, true); });
  std::vector<std::string> blocks{
      fmt::format("**{}**", wording.headline), wording.tally,
      fmt::format("- Old: {}\n- New: {}", markdown_code(wording.old_run, false), markdown_code(wording.new_run, false)),
      markdown_table(comparison_columns(rows), rows), unlisted_line(wording, rows)};
  for (const NamedList& list : wording.uncompared) {
    std::vector<std::string> names;
    for (const std::string& name : list.names) names.push_back(markdown_code(name, false));
    blocks.push_back(fmt::format("{}{}", list.lead, fmt::join(names, ", ")));
  }
  blocks.push_back(wording.method);
  std::erase(blocks, "");
  return fmt::format("{}\n", fmt::join(blocks, "\n\n"));
}

}  // namespace convtune
