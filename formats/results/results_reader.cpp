#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/problems/problem_table.hpp"
#include "formats/results/result_columns.hpp"
#include "formats/results/results_csv.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/csv_writer.hpp"
#include "formats/text/text_file.hpp"

namespace convtune {
namespace {

using ResultPlaces = std::array<std::optional<std::size_t>, enum_names(ResultColumn{}).size()>;

std::optional<std::string_view> missing_result_column(const Columns& columns) {
  for (const auto column : {ResultColumn::provider, ResultColumn::status, ResultColumn::stage, ResultColumn::time_us}) {
    if (!columns.find(name_of(column))) return name_of(column);
  }
  return std::nullopt;
}

ResultPlaces locate_result_columns(const Columns& columns) {
  ResultPlaces places;
  for (std::size_t i = 0; i < places.size(); ++i) places.at(i) = columns.find(name_of(static_cast<ResultColumn>(i)));
  return places;
}

/// One row's cells by column. An empty cell and a missing column both give no value.
struct ResultRow {
  const ResultPlaces& places;
  std::span<const std::string> cells;
  DecimalMark decimal_mark;

  std::string text(ResultColumn column) const {
    const auto place = places.at(static_cast<std::size_t>(column));
    return place && *place < cells.size() ? std::string(unguard_formula(cells[*place])) : "";
  }

  std::optional<std::string> word(ResultColumn column) const {
    std::string word = lower_case(trim_spaces(text(column)));
    // A wrong candidate's error may well be NaN.
    const bool is_value = column == ResultColumn::error && word == "nan";
    return is_value || !means_no_value(word) ? std::optional(std::move(word)) : std::nullopt;
  }

  std::optional<double> real(ResultColumn column) const {
    const auto cell = word(column);
    if (!cell) return std::nullopt;
    const double value = read_real(name_of(column), *cell, decimal_mark);
    if (value < 0 || (!std::isfinite(value) && column != ResultColumn::error)) {
      throw InputError(fmt::format("{} ({}) must be finite and not negative", name_of(column), excerpt(*cell)));
    }
    return value;
  }

  bool is_true(ResultColumn column) const {
    const auto cell = word(column);
    return cell && read_boolean(name_of(column), *cell);
  }

  template <class Integer>
  std::optional<Integer> whole(ResultColumn column) const {
    const auto cell = word(column);
    if (!cell) return std::nullopt;
    const std::int64_t value = read_whole(name_of(column), *cell);
    if (value < 0 || !std::in_range<Integer>(value)) {
      throw InputError(fmt::format("{} ({}) is out of range", name_of(column), value));
    }
    return static_cast<Integer>(value);
  }

  template <NamedEnum Enum>
  std::optional<Enum> named(ResultColumn column) const {
    const auto cell = word(column);
    return cell ? std::optional(parse_enum<Enum>(name_of(column), *cell)) : std::nullopt;
  }
};

std::optional<Field> missing_closing_column(const Columns& columns, std::span<const std::string> cells) {
  for (const Field field :
       {Field::prologue, Field::x_channels, Field::y_channels, Field::residual_channels, Field::constant_filter}) {
    if (!columns.find(field)) return field;
  }
  // Only an 8-bit problem can have an output type, so a file without one may lack that column.
  const std::size_t place = columns.find(Field::dtype).value_or(cells.size());
  const auto dtype = find_dtype(place < cells.size() ? trim_spaces(cells[place]) : "");
  if (dtype && has_eight_bits(*dtype) && !columns.find(Field::output_dtype)) return Field::output_dtype;
  return std::nullopt;
}

void check_format(const ResultRow& row, const Columns& columns) {
  const auto format = row.whole<std::int64_t>(ResultColumn::format).value_or(kFirstResultsFormat);
  if (format <= kFirstResultsFormat) return;
  // A spreadsheet's row of totals adds this column up too, and its sum of a column of texts is 0.
  const auto is_blank = [&](ResultColumn column) { return row.word(column).value_or("0") == "0"; };
  if (is_blank(ResultColumn::provider) && is_blank(ResultColumn::convtune) && is_blank(ResultColumn::l2))
    throw InputError(fmt::format("the row has format {} and no provider: if it holds totals, delete it", format));
  if (format > kResultsFormat) {
    throw InputError(fmt::format("these results are in format {}, and convtune {} reads up to {}: update convtune",
                                 format, version(), kResultsFormat));
  }
  if (const auto missing = missing_closing_column(columns, row.cells)) {
    throw InputError(fmt::format("the row has format {}, whose problems need the column {}: put it back", format,
                                 name_of(*missing)));
  }
}

std::optional<Timing> read_timing(const ResultRow& row) {
  const auto time_us = row.real(ResultColumn::time_us);
  if (!time_us) return std::nullopt;
  return Timing{.time_us = *time_us,
                .low_us = row.real(ResultColumn::time_low_us).value_or(*time_us),
                .high_us = row.real(ResultColumn::time_high_us).value_or(*time_us),
                .samples = row.whole<int>(ResultColumn::samples).value_or(0)};
}

std::optional<PlanInfo> read_plan(const ResultRow& row) {
  const auto workspace_bytes = row.whole<std::int64_t>(ResultColumn::workspace_bytes);
  if (!workspace_bytes) return std::nullopt;
  PlanInfo plan{.workspace_bytes = *workspace_bytes, .notes = row.text(ResultColumn::notes)};
  plan.alignment_bytes = row.whole<int>(ResultColumn::alignment_bytes).value_or(plan.alignment_bytes);
  plan.numerics = row.named<Numerics>(ResultColumn::numerics).value_or(plan.numerics);
  plan.deterministic = row.is_true(ResultColumn::deterministic);
  plan.dependent_launch = row.is_true(ResultColumn::dependent_launch);
  plan.prepared_bytes = row.whole<std::int64_t>(ResultColumn::prepared_bytes).value_or(0);
  plan.any_size = row.is_true(ResultColumn::any_size);
  return plan;
}

/// Nothing in the row of a layer on which nothing was tried.
std::optional<Measurement> read_candidate(const ResultRow& row) {
  const auto status = row.named<Status>(ResultColumn::status);
  Measurement candidate{.provider = row.text(ResultColumn::provider), .config = row.text(ResultColumn::config)};
  if (!status && candidate.provider.empty()) return std::nullopt;
  if (!status || candidate.provider.empty()) throw InputError("a candidate needs both its provider and its status");
  candidate.status = *status;
  candidate.reason = row.text(ResultColumn::reason);
  candidate.stage = row.named<Stage>(ResultColumn::stage).value_or(Stage::screen);
  candidate.plan = read_plan(row);
  candidate.timing = read_timing(row);
  if (candidate.is_ok_finalist() && !candidate.timing)
    throw InputError("time_us has no value, and an ok finalist needs one");
  candidate.host_us = row.real(ResultColumn::host_us);
  candidate.claimed_us = row.real(ResultColumn::claimed_us);
  candidate.sustained_us = row.real(ResultColumn::sustained_us);
  candidate.error = row.real(ResultColumn::error);
  candidate.verified = row.named<Coverage>(ResultColumn::verified);
  candidate.second_size = row.word(ResultColumn::second_size).value_or("");
  const std::string roles = row.word(ResultColumn::roles).value_or("");
  for (const auto role : split(roles, '+')) candidate.roles.insert(parse_enum<Role>("role", trim_spaces(role)));
  return candidate;
}

/// All but the candidates.
LayerResult read_run_of_layer(const ResultRow& row, const StatedLayer& layer) {
  const Problem& problem = layer.stated.problem;
  return {
      .layer = {.name = layer.name.empty() ? to_text(problem) : layer.name, .count = layer.count, .problem = problem},
      .environment = {.gpu = row.text(ResultColumn::gpu),
                      .multiprocessors = row.whole<int>(ResultColumn::multiprocessors).value_or(0),
                      .driver = row.text(ResultColumn::driver),
                      .cudnn = row.text(ResultColumn::cudnn),
                      .convtune = row.text(ResultColumn::convtune)},
      .l2 = row.named<L2Mode>(ResultColumn::l2).value_or(L2Mode::cold),
      .ceilings = {.tflops = row.real(ResultColumn::peak_tflops).value_or(0),
                   .gbps = row.real(ResultColumn::peak_gbps).value_or(0),
                   .launch_us = row.real(ResultColumn::launch_us).value_or(0)},
      .objective = row.named<Objective>(ResultColumn::objective).value_or(Objective::device)};
}

/// Gathers rows into layers wherever they stand, so that a file may be sorted by any column.
class ResultGatherer {
 public:
  LayerResult& find_or_add(LayerResult run) {
    auto& same_problem = by_problem_[run.layer.problem];
    for (const auto index : same_problem) {
      LayerResult& known = results_[index];
      if (known.layer == run.layer && known.environment == run.environment && known.l2 == run.l2 &&
          known.ceilings == run.ceilings && known.objective == run.objective) {
        return known;
      }
    }
    same_problem.push_back(results_.size());
    return results_.emplace_back(std::move(run));
  }

  std::vector<LayerResult> take() { return std::move(results_); }

 private:
  std::vector<LayerResult> results_;
  std::map<Problem, std::vector<std::size_t>> by_problem_;
};

/// By the numbers that leave no doubt. With none, semicolons speak for a decimal comma, but only if every time has one:
/// a mark for thousands would be missing from the shorter times.
DecimalMark decimal_mark_in(ProblemTable table) {
  if (table.delimiter() == ',') return DecimalMark::point;
  std::set<DecimalMark> marks;
  bool all_times_have_commas = true;
  std::vector<std::string> unwanted;
  table.for_each_row(unwanted, [&](std::span<const std::string> cells) {
    for (const auto column : {ResultColumn::time_us, ResultColumn::host_us, ResultColumn::error, ResultColumn::tflops,
                              ResultColumn::gbps, ResultColumn::peak_tflops, ResultColumn::peak_gbps}) {
      const std::size_t place = table.columns().find(name_of(column)).value_or(cells.size());
      const std::string_view cell = place < cells.size() ? std::string_view(cells[place]) : "";
      if (const auto mark = evident_decimal_mark(cell)) marks.insert(*mark);
      if (column == ResultColumn::time_us && !means_no_value(cell) && cell.find(',') == std::string_view::npos)
        all_times_have_commas = false;
    }
  });
  if (marks.empty() && table.delimiter() == ';' && all_times_have_commas) return DecimalMark::comma;
  return marks == std::set{DecimalMark::comma} ? DecimalMark::comma : DecimalMark::point;
}

void require_result_columns(const Columns& columns, std::string_view prefix) {
  if (const auto missing = missing_result_column(columns)) {
    throw InputError(fmt::format("{}the header has no column {}: a results file comes from bench or tune with --csv",
                                 prefix, *missing));
  }
}

}  // namespace

bool is_results_csv(std::string_view text) {
  try {
    return !missing_result_column(ProblemTable(text, "").columns());
  } catch (const InputError&) {
    return false;
  }
}

std::vector<LayerResult> parse_results(std::string_view text, std::string_view source,
                                       std::vector<std::string>* notes) {
  ProblemTable table(text, source);
  require_result_columns(table.columns(), table.place() + ": ");
  const DecimalMark decimal_mark = decimal_mark_in(table);
  ResultGatherer gatherer;
  ResultPlaces places;
  int headers_seen = 0;
  std::vector<std::string> unwanted;
  table.for_each_row(notes != nullptr ? *notes : unwanted, [&](std::span<const std::string> cells) {
    if (std::exchange(headers_seen, table.headers()) != table.headers()) {
      require_result_columns(table.columns(), "");
      places = locate_result_columns(table.columns());
    }
    const ResultRow row{places, cells, decimal_mark};
    check_format(row, table.columns());
    if (std::ranges::any_of(places, [&](const auto& place) { return place && *place >= cells.size(); })) {
      throw InputError(fmt::format("the row has {} cells but the header has {}: if it was cut short, delete it",
                                   cells.size(), table.columns().size()));
    }
    LayerResult& result = gatherer.find_or_add(read_run_of_layer(row, table.layer(cells)));
    if (auto candidate = read_candidate(row)) result.candidates.push_back(std::move(*candidate));
  });
  return gatherer.take();
}

}  // namespace convtune
