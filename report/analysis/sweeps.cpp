#include "report/analysis/sweeps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

constexpr std::array<std::string_view, 25> kSweptFieldNames{
    "n",      "c",         "k",         "d",         "h",          "w",          "t",          "r",     "s",
    "groups", "stride_d",  "stride_h",  "stride_w",  "dilation_d", "dilation_h", "dilation_w", "pad_d", "pad_h",
    "pad_w",  "pad_d_end", "pad_h_end", "pad_w_end", "dtype",      "layout",     "pass"};
constexpr std::size_t kFirstPadField = 16;
constexpr std::size_t kFirstNamedField = 22;

using SweptFields = std::array<std::int64_t, kSweptFieldNames.size()>;

SweptFields swept_fields(const Problem& p) {
  const auto number = [](auto value) { return static_cast<std::int64_t>(value); };
  return {p.n,           p.c,          p.k,          p.d.size,     p.h.size,        p.w.size,
          p.d.taps,      p.h.taps,     p.w.taps,     p.groups,     p.d.stride,      p.h.stride,
          p.w.stride,    p.d.dilation, p.h.dilation, p.w.dilation, p.d.pad,         p.h.pad,
          p.w.pad,       p.d.pad_end,  p.h.pad_end,  p.w.pad_end,  number(p.dtype), number(p.layout),
          number(p.pass)};
}

/// What surrounds the convolution, which no axis moves.
auto steps_around(const Problem& p) {
  return std::tuple(p.prologue, p.epilogue, p.slices, p.constant_filter, p.output_dtype);
}

/// As the problem's text ends, with a space before each part: ` pre:silu bias yof128`.
std::string steps_around_text(const Problem& problem) {
  Problem bare = without_steps(problem);
  bare.constant_filter = false;
  bare.output_dtype.reset();
  std::string text = to_text(problem).substr(to_text(bare).size());
  std::ranges::replace(text, '_', ' ');
  return text;
}

using AxisKind = SweptAxis::Kind;
constexpr std::array<SweptAxis, 27> kSweptAxes{{
    {"batch", "n"},
    {"channels", "c=k"},
    {"depthwise channels", "c=k=groups"},
    {"input channels", "c"},
    {"output channels", "k"},
    {"image size", "h=w"},
    {"volume size", "d=h=w"},
    {"height", "h"},
    {"width", "w"},
    {"depth", "d"},
    {"filter size", "r=s", AxisKind::setting},
    {"filter size", "r=s", AxisKind::setting, true},
    {"filter size", "t=r=s", AxisKind::setting},
    {"filter size", "t=r=s", AxisKind::setting, true},
    {"filter height", "r", AxisKind::setting},
    {"filter width", "s", AxisKind::setting},
    {"filter width", "s", AxisKind::setting, true},
    {"groups", "groups", AxisKind::setting},
    {"stride", "stride_h=stride_w", AxisKind::setting},
    {"stride", "stride_d=stride_h=stride_w", AxisKind::setting},
    {"stride", "stride_w", AxisKind::setting},
    {"dilation", "dilation_h=dilation_w", AxisKind::setting},
    {"dilation", "dilation_h=dilation_w", AxisKind::setting, true},
    {"padding", "pad_h=pad_w=pad_h_end=pad_w_end", AxisKind::setting},
    {"data type", "dtype", AxisKind::category},
    {"layout", "layout", AxisKind::category},
    {"pass", "pass", AxisKind::category},
}};

std::size_t swept_field_index(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(kSweptFieldNames, name) - kSweptFieldNames.begin());
}

std::vector<std::size_t> fields_moved_by(const SweptAxis& axis) {
  std::vector<std::size_t> fields;
  for (const std::string_view name : split(axis.symbols, '=')) fields.push_back(swept_field_index(name));
  return fields;
}

bool has_same_padding(const Problem& problem) {
  return std::ranges::all_of(problem.axes(), [](const Axis& axis) {
    return axis.pad == (axis.reach() - 1) / 2 && axis.pad_end == axis.reach() - 1 - axis.pad;
  });
}

/// Blanks the fields that `axis` moves. False if the problem is not on that axis, or another axis has blanked one.
bool blank_out(SweptFields& fields, const SweptAxis& axis, const std::vector<std::size_t>& moved,
               const Problem& problem) {
  constexpr std::int64_t blank = -1;
  const std::int64_t value = fields.at(moved.front());
  if (value == blank || (axis.same_padding && !has_same_padding(problem))) return false;
  if (axis.same_padding) std::fill(fields.begin() + kFirstPadField, fields.begin() + kFirstNamedField, blank);
  return std::ranges::all_of(moved, [&](std::size_t field) { return std::exchange(fields.at(field), blank) == value; });
}

using LayerIndices = std::vector<std::size_t>;

/// Splits `chosen` into the sets, of two or more, that agree in all but `axes`.
std::vector<LayerIndices> gather_along(std::initializer_list<const SweptAxis*> axes, const LayerRefs& layers,
                                       const LayerIndices& chosen) {
  std::vector<std::pair<const SweptAxis*, std::vector<std::size_t>>> moves;
  for (const SweptAxis* axis : axes) moves.emplace_back(axis, fields_moved_by(*axis));
  std::map<std::pair<SweptFields, decltype(steps_around({}))>, LayerIndices> groups;
  for (const std::size_t index : chosen) {
    const Problem& problem = layers[index]->layer.problem;
    SweptFields rest = swept_fields(problem);
    if (std::ranges::all_of(moves,
                            [&](const auto& move) { return blank_out(rest, *move.first, move.second, problem); }))
      groups[{rest, steps_around(problem)}].push_back(index);
  }
  std::vector<LayerIndices> sets;
  for (auto& [rest, group] : groups) {
    if (group.size() > 1) sets.push_back(std::move(group));
  }
  return sets;
}

/// One layer for each problem that is solved, by rising problem: so along any one axis, by rising value.
LayerIndices distinct_solved(const LayerRefs& layers) {
  std::map<Problem, std::size_t> first;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (winner_of(*layers[i])) first.try_emplace(layers[i]->layer.problem, i);
  }
  LayerIndices indices;
  for (const auto& [problem, index] : first) indices.push_back(index);
  return indices;
}

bool has_different_names(const LayerRefs& layers, const LayerIndices& chosen) {
  return std::ranges::any_of(chosen, [&](std::size_t index) {
    return is_named(layers[index]->layer) && layers[index]->layer.name != layers[chosen.front()]->layer.name;
  });
}

std::optional<SweepGrid> as_sweep_grid(SweepGrid grid, const LayerRefs& layers) {
  std::size_t columns = values_along(*grid.columns, layers, grid.layers).size();
  std::size_t rows = values_along(*grid.rows, layers, grid.layers).size();
  if (columns > rows) {
    std::swap(columns, rows);
    std::swap(grid.columns, grid.rows);
  }
  const std::size_t least_cells = has_different_names(layers, grid.layers) ? 8 : 4;
  // Impossible combinations leave holes, but a diagonal or a cross is no grid.
  const bool is_filled = 3 * grid.layers.size() >= 2 * columns * rows && grid.layers.size() >= columns + rows;
  return columns > 1 && grid.layers.size() >= least_cells && is_filled ? std::optional(std::move(grid)) : std::nullopt;
}

}  // namespace

std::int64_t SweptAxis::value_in(const Problem& problem) const {
  return swept_fields(problem).at(swept_field_index(symbols.substr(0, symbols.find('='))));
}

std::string SweptAxis::value_text(std::int64_t value) const {
  if (symbols == "dtype") return std::string(name_of(static_cast<DataType>(value)));
  if (symbols == "layout") return std::string(name_of(static_cast<Layout>(value)));
  return symbols == "pass" ? std::string(name_of(static_cast<Pass>(value))) : std::to_string(value);
}

std::string SweptAxis::label() const {
  return symbols.starts_with(title) || symbols.starts_with("pad") || kind == Kind::category
             ? std::string(title)
             : fmt::format("{} ({})", title, symbols);
}

std::vector<SweepLine> find_neighbours(const LayerRefs& layers) {
  const LayerIndices solved = distinct_solved(layers);
  std::vector<SweepLine> lines;
  for (const SweptAxis& axis : kSweptAxes) {
    for (LayerIndices& group : gather_along({&axis}, layers, solved)) lines.push_back({&axis, std::move(group)});
  }
  return lines;
}

std::vector<SweepLine> find_sweep_lines(const LayerRefs& layers) {
  std::vector<SweepLine> lines = find_neighbours(layers);
  std::erase_if(lines, [&](const SweepLine& line) {
    return line.axis->kind == AxisKind::category ||
           line.layers.size() < (has_different_names(layers, line.layers) ? 4 : 3);
  });
  return lines;
}

std::vector<SweepGrid> find_sweep_grids(const LayerRefs& layers) {
  std::set<const SweptAxis*> varied;
  for (const SweepLine& line : find_neighbours(layers)) varied.insert(line.axis);
  const LayerIndices solved = distinct_solved(layers);
  std::vector<SweepGrid> grids;
  for (auto first = varied.begin(); first != varied.end(); ++first) {
    for (auto second = std::next(first); second != varied.end(); ++second) {
      for (LayerIndices& group : gather_along({*first, *second}, layers, solved)) {
        if (auto grid = as_sweep_grid({*first, *second, std::move(group)}, layers)) grids.push_back(std::move(*grid));
      }
    }
  }
  return grids;
}

std::vector<std::int64_t> values_along(const SweptAxis& axis, const LayerRefs& layers,
                                       const std::vector<std::size_t>& chosen) {
  std::set<std::int64_t> values;
  for (const std::size_t index : chosen) values.insert(axis.value_in(layers[index]->layer.problem));
  return {values.begin(), values.end()};
}

std::string shared_fields_text(const LayerRefs& layers, const std::vector<std::size_t>& chosen) {
  const Problem& first = layers[chosen.front()]->layer.problem;
  const SweptFields values = swept_fields(first);
  const SweptFields defaults = swept_fields({});
  std::string text;
  for (std::size_t field = 0; field < values.size(); ++field) {
    const SweptAxis axis{.symbols = kSweptFieldNames.at(field)};
    const bool goes_without_saying = axis.symbols.ends_with("_end")
                                         ? values.at(field) == values.at(field - 3)
                                         : values.at(field) == defaults.at(field) && axis.symbols.size() > 1;
    const bool is_always_said = axis.symbols == "dtype" || axis.symbols == "layout";
    if ((goes_without_saying && !is_always_said) || (!first.is_3d() && (axis.symbols == "d" || axis.symbols == "t")))
      continue;
    if (values_along(axis, layers, chosen).size() > 1) continue;
    text += field >= kFirstNamedField ? axis.value_text(values.at(field)) + ' '
                                      : fmt::format("{}={} ", axis.symbols, values.at(field));
  }
  return text.substr(0, text.size() - 1) + steps_around_text(first);
}

}  // namespace convtune
