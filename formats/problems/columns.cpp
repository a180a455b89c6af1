#include "formats/problems/columns.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/csv_writer.hpp"

namespace convtune {
namespace {

/// As heading_key writes them.
constexpr std::pair<Field, std::string_view> kOtherHeadings[] = {
    {Field::name, "layer layername label"},
    {Field::count, "occurrences"},
    {Field::n, "batch batchsize mb"},
    {Field::c, "channels inchannels inputchannels cin ic"},
    {Field::d, "ind inputdepth"},
    {Field::h, "height inheight inputheight inh hin ih"},
    {Field::w, "width inwidth inputwidth inw win iw"},
    {Field::k, "filters outchannels outputchannels cout oc"},
    {Field::t, "kerneld kerneldepth filterd filterdepth kd"},
    {Field::r, "kernelh kernelheight filterh filterheight kh"},
    {Field::s, "kernelw kernelwidth filterw filterwidth kw"},
    {Field::pad_d, "paddingd pd"},
    {Field::pad_h, "paddingh padtop ph"},
    {Field::pad_w, "paddingw padleft pw"},
    {Field::pad_h_end, "paddinghend padbottom"},
    {Field::pad_w_end, "paddingwend padright"},
    {Field::stride_d, "dstride"},
    {Field::stride_h, "hstride verticalstride sh u"},
    {Field::stride_w, "wstride horizontalstride sw v"},
    {Field::dilation_d, "dild"},
    {Field::dilation_h, "dilh"},
    {Field::dilation_w, "dilw"},
    {Field::groups, "group groupcount numgroups ngroups g"},
    {Field::dtype, "datatype precision"},
    {Field::layout, "dataformat memoryformat"},
    {Field::pass, "direction"},
    {Field::constant_filter, "constfilter"},
    {Field::output_dtype, "outdtype outputdatatype outputtype dtypeout ydtype"},
    {Field::pad, "padding pads"},
    {Field::stride, "strides"},
    {Field::dilation, "dilations dilationrate dil"},
    {Field::kernel_size, "kernelshape filtersize ksize"},
};

/// Tools disagree on what these mean: a depth may be channels, and oneDNN counts dilation from 0.
constexpr std::pair<std::string_view, Field> kUnclearHeadings[] = {{"depth", Field::d},
                                                                   {"dd", Field::dilation_d},
                                                                   {"dh", Field::dilation_h},
                                                                   {"dw", Field::dilation_w},
                                                                   {"depthwise", Field::groups}};

constexpr std::pair<std::string_view, Field> kHeadingStems[] = {
    {"pad", Field::pad}, {"strid", Field::stride}, {"dilat", Field::dilation}, {"group", Field::groups}};

/// Common columns that only happen to be a slip away from a known one.
constexpr std::string_view kOrdinaryHeadings[] = {"type", "path", "duration", "revision"};

/// `Stride H (pixels)` gives `strideh`.
std::string heading_key(std::string_view heading) {
  if (heading.starts_with('_')) return "";
  std::string key = lower_case(heading.substr(0, heading.find_first_of("([")));
  std::erase_if(key, [](char letter) { return (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9'); });
  return key;
}

const std::map<std::string, Field>& known_headings() {
  static const auto known = [] {
    std::map<std::string, Field> headings;
    for (const char* name : enum_names(Field{})) headings[heading_key(name)] = *find_enum<Field>(name);
    for (const auto& [field, others] : kOtherHeadings) {
      for (const auto other : split(others, ' ')) headings[std::string(other)] = field;
    }
    return headings;
  }();
  return known;
}

std::optional<Field> field_of_key(const std::string& key) {
  const auto found = known_headings().find(key);
  return found == known_headings().end() ? std::nullopt : std::optional(found->second);
}

/// The field whose value does for a required one too.
Field stand_in_for(Field field) { return field == Field::r || field == Field::s ? Field::kernel_size : field; }

/// Whether at most `slips` letters added, dropped, changed or swapped turn `a` into `b`.
bool within_slips(std::string_view a, std::string_view b, int slips) {
  while (!a.empty() && !b.empty() && a[0] == b[0]) {
    a.remove_prefix(1);
    b.remove_prefix(1);
  }
  if (a.empty() || b.empty()) return std::ssize(a) + std::ssize(b) <= slips;
  if (slips == 0) return false;
  const bool swapped = a.size() > 1 && b.size() > 1 && a[0] == b[1] && a[1] == b[0];
  return within_slips(a.substr(1), b, slips - 1) || within_slips(a, b.substr(1), slips - 1) ||
         within_slips(a.substr(1), b.substr(1), slips - 1) ||
         (swapped && within_slips(a.substr(2), b.substr(2), slips - 1));
}

/// The fields that an unknown heading may be meant for, likeliest first.
std::vector<Field> resembled_fields(const std::string& key) {
  std::vector<Field> fields;
  if (std::ranges::count(kOrdinaryHeadings, key) > 0) return fields;
  for (const int slips : {1, 2}) {
    for (const auto& [known, field] : known_headings()) {
      const bool long_enough = std::ssize(known) >= (slips == 1 ? 4 : 7);
      // Only its first letter tells `x_channels` from `n_channels` or `in_channels`.
      const bool is_slice = field == Field::x_channels || field == Field::y_channels;
      if (is_slice && !key.starts_with(known[0])) continue;
      if (long_enough && within_slips(key, known, slips)) fields.push_back(field);
    }
  }
  for (const auto& [heading, field] : kUnclearHeadings) {
    if (key == heading) fields.push_back(field);
  }
  for (const auto& [stem, field] : kHeadingStems) {
    if (key.find(stem) != std::string::npos) fields.push_back(field);
  }
  return fields;
}

bool asks_for_other_operation(const std::string& key, std::string_view cell) {
  const std::string word = lower_case(cell);
  if (key == "mode" || key == "convmode") return word == "convolution" || word == "cudnn_convolution";
  const bool is_switch = key == "transposed" || key == "transpose" || key == "flip" || key == "flipped";
  return is_switch && word != "0" && word != "false" && word != "no";
}

/// In lower case, and without the zeros of `2.0`.
std::string plain_setting(std::string_view cell) {
  const std::size_t mark = cell.find_first_of(".,");
  const bool has_zeros =
      mark != std::string_view::npos && cell.find_first_not_of('0', mark + 1) == std::string_view::npos;
  return lower_case(has_zeros ? cell.substr(0, mark) : cell);
}

/// Whether the cell holds a setting, and another than `own`.
bool is_other_setting(std::string_view cell, std::string_view own) {
  const std::string setting = plain_setting(cell);
  return (to_integer(setting) || setting == "same" || setting == "valid") && setting != plain_setting(own);
}

/// The field for all axes, if a column with this heading may hold one axis's own value: `stride_rows`.
std::optional<Field> field_of_one_axis(std::string key) {
  const auto take = [&](std::string_view words) {
    const std::size_t before = key.size();
    for (const std::string_view word : split(words, ' ')) {
      if (const std::size_t at = key.find(word); at != std::string::npos) key.erase(at, word.size());
    }
    return key.size() < before;
  };
  if (!take("rows row columns column cols col vertical vert horizontal horiz height width left right top bottom along "
            "axis"))
    return std::nullopt;
  for (const auto& [words, field] : {std::pair{"padding pads pad", Field::pad},
                                     {"strides stride", Field::stride},
                                     {"dilation", Field::dilation},
                                     {"kernel filter", Field::kernel_size}}) {
    if (!take(words)) continue;
    take("size conv input");
    if (key.size() <= 2) return field;  // with more left, it is another word: `output_padding_top`, `im2col_kernel_us`
  }
  return std::nullopt;
}

/// A cell such as `f32:nhwc`, as CUTLASS describes a tensor.
struct TensorCell {
  std::string_view dtype;
  std::string_view layout;

  std::string_view part(Field field) const { return field == Field::dtype ? dtype : layout; }

  /// With the row's own type or layout, or else with the default.
  bool agrees(Field field, const FieldTexts& texts) const {
    if (field == Field::layout) return find_layout(layout) == find_layout(texts[field]).value_or(Problem{}.layout);
    const auto type = find_dtype(dtype);
    const DataType own = find_dtype(texts[field]).value_or(Problem{}.dtype);
    return type && (type == own || type == find_dtype(texts[Field::output_dtype]) ||
                    (type == DataType::fp32 && own == DataType::tf32));
  }
};

/// Any other colon is the user's own.
std::optional<TensorCell> tensor_in(std::string_view cell) {
  if (std::ranges::count(cell, ':') != 1) return std::nullopt;
  const TensorCell tensor{cell.substr(0, cell.find(':')), cell.substr(cell.find(':') + 1)};
  const bool has_bits = tensor.dtype.find_first_of("0123456789") != std::string_view::npos;
  const bool has_layout = find_layout(tensor.layout).has_value();
  const bool is_tensor =
      find_dtype(tensor.dtype) ? has_layout || tensor.layout.starts_with("nc") : has_bits && has_layout;
  return is_tensor ? std::optional(tensor) : std::nullopt;
}

std::optional<Field> field_of_value(std::string_view cell) {
  if (find_dtype(cell)) return Field::dtype;
  if (find_layout(cell)) return Field::layout;
  return find_pass(cell) ? std::optional(Field::pass) : std::nullopt;
}

}  // namespace

std::vector<Field> missing_fields(std::span<const std::string> headings) {
  std::vector<Field> missing(kRequiredFields.begin(), kRequiredFields.end());
  for (const auto& heading : headings) {
    const auto field = field_of_key(heading_key(heading));
    std::erase_if(missing, [&](Field required) { return field == required || field == stand_in_for(required); });
  }
  return missing;
}

Columns::Columns(std::vector<std::string> headings) : headings_(std::move(headings)) {
  while (!headings_.empty() && headings_.back().empty()) headings_.pop_back();
  for (const auto& heading : headings_) keys_.push_back(heading_key(heading));
  for (const auto& key : keys_) axis_fields_.push_back(field_of_one_axis(key));
  // A field's own name goes before its other names: beside `name`, `layer` is one more column.
  for (std::size_t i = 0; i < kFieldCount; ++i) fields_.at(i) = find(name_of(static_cast<Field>(i)));
  const auto by_own_name = fields_;
  for (std::size_t column = 0; column < size(); ++column) {
    const auto field = field_of_key(keys_[column]);
    const auto owner = field ? by_own_name.at(static_cast<std::size_t>(*field)) : std::nullopt;
    if (field && !owner) {
      claim(column, *field);
    } else if (owner != column && !keys_[column].empty()) {
      ignored_.push_back(column);
    }
  }
  for (const auto column : ignored_) check_heading(column);
}

void Columns::claim(std::size_t column, Field field) {
  if (const auto other = find(field)) {
    throw InputError(fmt::format("columns {} and {} both give {}: remove one", excerpt(headings_[*other]),
                                 excerpt(headings_[column]), name_of(field)));
  }
  fields_.at(static_cast<std::size_t>(field)) = column;
}

std::optional<std::size_t> Columns::find(std::string_view name) const {
  const std::string key = heading_key(name);
  const auto found = std::ranges::find(keys_, key);
  if (found == keys_.end()) return std::nullopt;
  if (std::ranges::count(keys_, key) > 1) throw InputError(fmt::format("column '{}' appears twice: remove one", name));
  return static_cast<std::size_t>(found - keys_.begin());
}

bool Columns::lacks_an_axis(Field field) const {
  if (field == Field::pad) return !find(Field::pad_h) || !find(Field::pad_w);
  if (field == Field::stride) return !find(Field::stride_h) || !find(Field::stride_w);
  if (field == Field::dilation) return !find(Field::dilation_h) || !find(Field::dilation_w);
  if (field == Field::kernel_size) return !find(Field::r) || !find(Field::s);
  return true;
}

void Columns::check_heading(std::size_t column) const {
  for (const Field field : resembled_fields(keys_[column])) {
    if (field == Field::name || find(field) || !lacks_an_axis(field)) continue;  // a lost name changes no problem
    throw InputError(fmt::format("unknown column {} looks like '{}': rename it, or put _ before its name to ignore it",
                                 excerpt(headings_[column]), name_of(field)));
  }
}

void Columns::check_ignored_cell(std::size_t column, std::string_view cell, const FieldTexts& texts) const {
  if (means_no_value(cell)) return;
  if (const auto all = axis_fields_[column]; all && lacks_an_axis(*all) && is_other_setting(cell, texts[*all])) {
    throw InputError(
        fmt::format("unknown column {0} may hold one axis's {1}: rename it '{2}_h' or '{2}_w', or put _ before its "
                    "name to ignore it",
                    excerpt(headings_[column]), name_of(*all), *all == Field::kernel_size ? "kernel" : name_of(*all)));
  }
  if (asks_for_other_operation(keys_[column], cell)) {
    throw InputError(fmt::format(
        "column {} holds {}, but convtune runs only cross-correlation: a transposed convolution is the dgrad pass of "
        "its forward shape",
        excerpt(headings_[column]), excerpt(cell)));
  }
  if (find(Field::dtype) && find(Field::layout) && find(Field::pass)) return;
  if (const auto field = field_of_value(cell); field && !find(*field)) {
    throw InputError(fmt::format("unknown column {} holds {}: rename it '{}', or put _ before its name to ignore it",
                                 excerpt(headings_[column]), excerpt(cell), name_of(*field)));
  }
}

void Columns::check_ignored_tensors(std::span<const std::string> cells, const FieldTexts& texts) const {
  std::vector<std::pair<std::size_t, TensorCell>> tensors;
  for (const std::size_t column : ignored_) {
    if (const auto tensor = column < cells.size() ? tensor_in(cells[column]) : std::nullopt)
      tensors.emplace_back(column, *tensor);
  }
  if (tensors.empty()) return;
  for (const Field field : {Field::dtype, Field::layout}) {
    if (std::ranges::any_of(tensors, [&](const auto& found) { return found.second.agrees(field, texts); })) continue;
    const auto& [column, tensor] = tensors.front();
    throw InputError(fmt::format(
        "unknown column {} holds {}: give each row its own in a column '{}', here {}, or put _ before the name to "
        "ignore it",
        excerpt(headings_[column]), excerpt(cells[column]), name_of(field), excerpt(tensor.part(field))));
  }
}

std::vector<std::string> Columns::ignored() const {
  std::vector<std::string> headings;
  headings.reserve(ignored_.size());
  for (const auto column : ignored_) headings.push_back(headings_[column]);
  return headings;
}

FieldTexts Columns::texts(std::span<const std::string> cells) const {
  FieldTexts texts;
  for (std::size_t i = 0; i < kFieldCount; ++i) {
    const auto field = static_cast<Field>(i);
    const auto column = find(field);
    if (!column || *column >= cells.size()) continue;
    if (field == Field::name) {
      texts[field] = unguard_formula(cells[*column]);
    } else if (const auto text = trim_spaces(cells[*column]); !means_no_value(text)) {
      texts[field] = text;
    }
  }
  for (const Field field : kRequiredFields) {
    if (!texts[field].empty() || !texts[stand_in_for(field)].empty()) continue;
    throw InputError(
        fmt::format("{} has no value, and is required", name_of(find(field) ? field : stand_in_for(field))));
  }
  for (const auto column : ignored_) {
    if (column < cells.size()) check_ignored_cell(column, cells[column], texts);
  }
  check_ignored_tensors(cells, texts);
  return texts;
}

}  // namespace convtune
