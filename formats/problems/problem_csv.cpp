#include "formats/problems/problem_csv.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>
#include <utility>

#include "core/error.hpp"
#include "formats/problems/problem_table.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

/// A spreadsheet's closing row of sums may well be a possible problem, so it is told by its name and its sum.
bool is_total_row(const Columns& columns, std::span<const std::string> cells, std::span<const StatedLayer> above) {
  const std::size_t name_column = columns.find(Field::name).value_or(cells.size());
  const std::string name = name_column < cells.size() ? lower_case(cells[name_column]) : "";
  if (above.size() < 2 || (name != "total" && name != "totals" && name != "sum")) return false;
  std::int64_t sum = 0;
  for (const StatedLayer& layer : above) sum += layer.stated.problem.c;
  return read_whole("c", columns.texts(cells)[Field::c]) == sum;
}

}  // namespace

CsvLine problem_header_cells() {
  CsvLine line;
  for (int i = 0; i <= static_cast<int>(Field::epilogue); ++i) line.text(name_of(static_cast<Field>(i)));
  return line;
}

CsvLine problem_cells(const Layer& layer) {
  const Problem& problem = layer.problem;
  CsvLine line;
  const auto add_axes = [&](std::int64_t Axis::* field) {
    line.integer(problem.d.*field).integer(problem.h.*field).integer(problem.w.*field);
  };
  line.text(layer.name).integer(layer.count).integer(problem.n).integer(problem.c);
  add_axes(&Axis::size);
  line.integer(problem.k);
  for (const auto field : {&Axis::taps, &Axis::pad, &Axis::pad_end, &Axis::stride, &Axis::dilation}) add_axes(field);
  line.integer(problem.groups).text(name_of(problem.dtype)).text(name_of(problem.layout));
  line.text(name_of(problem.pass)).text(to_text(problem.epilogue));
  return line;
}

CsvLine with_closing_headings(CsvLine line) {
  for (int i = static_cast<int>(Field::prologue); i <= static_cast<int>(Field::output_dtype); ++i)
    line.text(name_of(static_cast<Field>(i)));
  return line;
}

CsvLine with_closing_cells(CsvLine line, const Problem& problem) {
  line.text(to_text(problem.prologue));
  for (const std::int64_t wider : {problem.slices.x, problem.slices.y, problem.slices.residual})
    line.integer(wider != 0 ? std::optional(wider) : std::nullopt);
  return line.boolean(problem.constant_filter).text(problem.output_dtype ? name_of(*problem.output_dtype) : "");
}

std::string to_problem_csv(std::span<const Layer> layers) {
  std::string text = with_closing_headings(problem_header_cells()).str();
  for (const Layer& layer : layers) text += with_closing_cells(problem_cells(layer), layer.problem).str();
  return text;
}

std::vector<StatedLayer> parse_problem_csv(std::string_view text, std::string_view source,
                                           std::vector<std::string>& notes) {
  ProblemTable table(text, source);
  std::vector<StatedLayer> layers;
  std::vector<std::string> short_rows;
  std::set<std::string> ignored;
  int headers_seen = 0;
  table.for_each_row(notes, [&](std::span<const std::string> cells) {
    if (layers.size() == kMaxProblems) throw InputError(fmt::format("over the limit of {} problems", kMaxProblems));
    if (is_total_row(table.columns(), cells, layers)) {
      notes.push_back(fmt::format("{}: skipped a row of totals", table.place()));
      return;
    }
    layers.push_back(table.layer(cells));
    if (cells.size() < table.columns().size()) short_rows.push_back(table.place());
    if (std::exchange(headers_seen, table.headers()) == table.headers()) return;
    for (const auto& heading : table.columns().ignored()) ignored.insert(heading);
  });
  if (!ignored.empty()) notes.push_back(fmt::format("{}: ignored columns: {}", source, fmt::join(ignored, ", ")));
  note_rows(notes, short_rows, "the row is shorter than the header, so its last columns take their defaults");
  return layers;
}

}  // namespace convtune
