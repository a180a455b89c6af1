#include "formats/problems/fields.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/problems/step_cells.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

struct AxisFields {
  Axis Problem::* axis;
  Field size;
  Field taps;
  Field pad;
  Field pad_end;
  Field stride;
  Field dilation;
};

constexpr std::array<AxisFields, 3> kAxisFields{{
    {&Problem::d, Field::d, Field::t, Field::pad_d, Field::pad_d_end, Field::stride_d, Field::dilation_d},
    {&Problem::h, Field::h, Field::r, Field::pad_h, Field::pad_h_end, Field::stride_h, Field::dilation_h},
    {&Problem::w, Field::w, Field::s, Field::pad_w, Field::pad_w_end, Field::stride_w, Field::dilation_w},
}};

/// `other_names` holds, for each value in order, its other names separated by spaces.
template <NamedEnum Enum, std::size_t Size>
std::optional<Enum> find_by_any_name(std::string_view text, const std::array<const char*, Size>& other_names) {
  std::string word = lower_case(text);
  if (word.starts_with("torch.")) word.erase(0, 6);
  if (const auto value = find_enum<Enum>(word)) return value;
  for (std::size_t i = 0; i < Size; ++i) {
    if (std::ranges::count(split(other_names[i], ' '), word) > 0) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

/// Returns whether the field was stated.
template <NamedEnum Enum>
bool read_named(const FieldTexts& texts, Field field, std::optional<Enum> (*find)(std::string_view), Enum& value) {
  if (texts[field].empty()) return false;
  const auto found = find(texts[field]);
  if (!found) throw_unknown_name(name_of(field), texts[field], enum_names(Enum{}));
  value = *found;
  return true;
}

std::int64_t read_size(const FieldTexts& texts, Field field, std::int64_t usual) {
  return texts[field].empty() ? usual : read_whole(name_of(field), texts[field]);
}

/// `k` and `groups` may be `c`, which is how a sweep says "as many outputs as inputs" and "depthwise".
std::int64_t read_channels(const FieldTexts& texts, Field field, std::int64_t c) {
  return lower_case(texts[field]) == "c" ? c : read_size(texts, field, 1);
}

/// One axis's share of `2`, `2x1` or `(2, 1)`.
std::string_view share_of_axis(Field field, std::string_view text, std::size_t axis, std::size_t axes) {
  const bool bracketed =
      (text.starts_with('(') && text.ends_with(')')) || (text.starts_with('[') && text.ends_with(']'));
  const bool has_only_digits = text.find_first_not_of("0123456789, ") == std::string_view::npos;
  if (const std::size_t comma = text.find(','); has_only_digits && comma != std::string_view::npos) {
    // `2,0` can be only a decimal, unless the setting may be 0.
    const bool may_be_pair = field == Field::pad && text.ends_with(",0") && text != "0,0";
    const bool is_decimal = text.find_first_not_of('0', comma + 1) == std::string_view::npos && !may_be_pair;
    if (!is_decimal) {
      throw InputError(
          fmt::format("{} ({}) is ambiguous, as its ',' may belong to one number or part the axes: write digits only, "
                      "or join the axes by x",
                      name_of(field), excerpt(text)));
    }
  }
  const auto shares = bracketed ? split(text.substr(1, text.size() - 2), ',') : split(text, 'x');
  const bool fits = shares.size() == 1 || shares.size() == axes;
  const auto share = fits ? trim_spaces(shares[shares.size() == 1 ? 0 : axis]) : "";
  if (share.empty()) {
    throw InputError(
        fmt::format("{} ({}) should be one number, or {} joined by x", name_of(field), excerpt(text), axes));
  }
  return share;
}

/// Gives each axis the value for all axes, where it has none of its own.
void spread_over_axes(FieldTexts& texts, std::span<const AxisFields> axes) {
  for (const auto& [all, own] :
       {std::pair{Field::pad, &AxisFields::pad}, std::pair{Field::stride, &AxisFields::stride},
        std::pair{Field::dilation, &AxisFields::dilation}, std::pair{Field::kernel_size, &AxisFields::taps}}) {
    for (std::size_t i = 0; i < axes.size() && !texts[all].empty(); ++i) {
      if (!texts[axes[i].*own].empty()) continue;
      const auto share = share_of_axis(all, texts[all], i, axes.size());
      const std::string word = lower_case(share);
      if (all != Field::pad || (word != "same" && word != "valid")) read_whole(name_of(all), share);  // for the message
      texts[axes[i].*own] = share;
    }
  }
}

/// The least padding that gives ceil(size / stride) outputs; an odd one has its extra position at the end.
void pad_same(Axis& axis) {
  const auto is_small = [](std::int64_t value) { return value >= 1 && value <= INT32_MAX; };
  if (!std::ranges::all_of(std::array{axis.size, axis.taps, axis.stride, axis.dilation}, is_small)) return;
  const std::int64_t covered = (ceil_div(axis.size, axis.stride) - 1) * axis.stride + axis.reach();
  const std::int64_t total = std::max<std::int64_t>(covered - axis.size, 0);
  axis.pad = total / 2;
  axis.pad_end = total - axis.pad;
}

Axis read_axis(const FieldTexts& texts, const AxisFields& fields) {
  Axis axis{.size = read_size(texts, fields.size, 1),
            .taps = read_size(texts, fields.taps, 1),
            .stride = read_size(texts, fields.stride, 1),
            .dilation = read_size(texts, fields.dilation, 1)};
  const std::string pad = lower_case(texts[fields.pad]);
  if (pad == "same") {
    pad_same(axis);
  } else if (pad != "valid") {
    axis.pad = axis.pad_end = read_size(texts, fields.pad, 0);
  }
  axis.pad_end = read_size(texts, fields.pad_end, axis.pad_end);
  return axis;
}

std::int64_t read_count(const FieldTexts& texts) {
  const std::int64_t count = read_size(texts, Field::count, 1);
  if (count < 1) throw InputError(fmt::format("count ({}) must be at least 1", count));
  if (count > kMaxCount) throw InputError(fmt::format("count ({}) is over the limit of {}", count, kMaxCount));
  return count;
}

}  // namespace

std::optional<DataType> find_dtype(std::string_view text) {
  return find_by_any_name<DataType>(
      text, std::array{"f16 float16 half", "bfloat16", "tfloat32", "f32 float32 float", "f64 float64 double",
                       "e4m3 f8 float8 float8_e4m3fn f8e4m3fn", "s8 i8 qint8"});
}

std::optional<Layout> find_layout(std::string_view text) {
  return find_by_any_name<Layout>(
      text, std::array{"channels_last channels_last_3d nwc ndhwc", "channels_first contiguous_format ncw ncdhw"});
}

std::optional<Pass> find_pass(std::string_view text) {
  return find_by_any_name<Pass>(
      text, std::array{"forward fprop", "bwd_data backward_data", "bwd_filter backward_filter bwd_weights"});
}

StatedLayer read_fields(const FieldTexts& texts) {
  StatedLayer layer{.name = std::string(texts[Field::name]), .count = read_count(texts)};
  Problem& problem = layer.stated.problem;
  problem.n = read_size(texts, Field::n, 1);
  problem.c = read_size(texts, Field::c, 1);
  problem.k = read_channels(texts, Field::k, problem.c);
  problem.groups = read_channels(texts, Field::groups, problem.c);

  FieldTexts per_axis = texts;
  const bool has_depth = read_size(texts, Field::d, 1) != 1 || read_size(texts, Field::t, 1) != 1;
  spread_over_axes(per_axis, std::span(kAxisFields).last(has_depth ? 3 : 2));
  for (const auto& fields : kAxisFields) problem.*fields.axis = read_axis(per_axis, fields);

  layer.stated.has_dtype = read_named(texts, Field::dtype, find_dtype, problem.dtype);
  layer.stated.has_layout = read_named(texts, Field::layout, find_layout, problem.layout);
  layer.stated.has_pass = read_named(texts, Field::pass, find_pass, problem.pass);
  problem.epilogue = read_epilogue(texts[Field::epilogue]);
  problem.prologue = read_prologue(texts[Field::prologue]);
  problem.slices = {.x = read_size(texts, Field::x_channels, 0),
                    .y = read_size(texts, Field::y_channels, 0),
                    .residual = read_size(texts, Field::residual_channels, 0)};
  const std::string_view constant = texts[Field::constant_filter];
  problem.constant_filter = !constant.empty() && read_boolean(name_of(Field::constant_filter), constant);
  if (DataType type{}; read_named(texts, Field::output_dtype, find_dtype, type)) problem.output_dtype = type;
  layer.stated.make_canonical();
  return layer;
}

void check_field(Field field, std::string_view text) {
  FieldTexts texts;
  if (std::ranges::count(text, 'x') == 2) texts[Field::d] = "2";  // `1x2x2` needs a third axis
  texts[field] = text;
  read_fields(texts);
}

}  // namespace convtune
