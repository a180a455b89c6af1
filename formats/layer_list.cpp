#include "formats/layer_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

/// A flag's values, each once: `--dtype fp16,half` does not make a layer occur twice.
template <class Value>
std::vector<Value> flag_values(std::string_view flag, Field field, std::string_view list, Value Problem::* member) {
  std::vector<Value> values;
  if (list.empty()) return values;
  with_place(flag, [&] {
    std::set<Value> seen;
    for (const auto& item : expand_list(field, list)) {
      FieldTexts texts;
      texts[field] = item;
      const Problem problem = read_fields(texts).stated.problem;
      if (const auto defect = find_defect(problem)) throw InputError(*defect);
      if (seen.insert(problem.*member).second) values.push_back(problem.*member);
    }
  });
  return values;
}

std::vector<ImageSize> size_flag_values(std::string_view list) {
  return list.empty() ? std::vector<ImageSize>{} : with_place("--size", [&] { return parse_image_sizes(list); });
}

double image_positions(const StatedLayer& layer) {
  double positions = 1;
  for (const Axis& axis : layer.stated.problem.axes()) positions *= static_cast<double>(axis.size);
  return positions;
}

/// A name that is the problem's own text would mislead once a flag has changed the problem.
bool has_own_name(const StatedLayer& layer) {
  return !layer.name.empty() && layer.name != to_text(layer.stated.problem);
}

bool is_impossible_in_any_type(Problem problem) {
  problem.dtype = DataType::fp16;
  return find_defect(StatedProblem{.problem = problem}.settled_part()).has_value();
}

void check_problem_limit(std::size_t problems) {
  if (problems > kMaxProblems) {
    throw InputError(fmt::format("the inputs make over {} problems, which is the limit: shorten a list", kMaxProblems));
  }
}

template <class Value>
void multiply_problems(std::vector<Problem>& problems, Value Problem::* member, const std::vector<Value>& values) {
  if (values.empty()) return;
  check_problem_limit(problems.size() * values.size());
  std::vector<Problem> products;
  products.reserve(problems.size() * values.size());
  for (const Problem& problem : problems) {
    for (const Value value : values) products.emplace_back(problem).*member = value;
  }
  problems = std::move(products);
}

}  // namespace

LayerList::LayerList(const InputRequest& request)
    : dtypes_(flag_values("--dtype", Field::dtype, request.dtypes, &Problem::dtype)),
      layouts_(flag_values("--layout", Field::layout, request.layouts, &Problem::layout)),
      passes_(flag_values("--pass", Field::pass, request.passes, &Problem::pass)),
      batches_(flag_values("--batch", Field::n, request.batches, &Problem::n)),
      sizes_(size_flag_values(request.sizes)) {}

void LayerList::add_alternatives(std::span<const StatedLayer> layers) {
  if (sizes_.empty()) {
    add_sized(layers, [](const Problem& problem) { return std::vector{problem}; });
  } else {
    unsized_.emplace_back(layers.begin(), layers.end());
    check_problem_limit(unsized_count_ += layers.size());
  }
}

void LayerList::end_input(std::string_view source, std::vector<std::string>& notes) {
  if (unsized_.empty()) return;
  const Problem largest = std::ranges::max(unsized_ | std::views::join, {}, image_positions).stated.problem;
  // `256,256x256` does not make a layer occur twice.
  std::vector<ImageSize> distinct;
  std::set<Problem> seen;
  for (const ImageSize& size : sizes_) {
    if (seen.insert(resized(largest, largest, size)).second) distinct.push_back(size);
    if (!names_missing_axis(size, largest)) continue;
    notes.push_back(fmt::format("{}: --size {} names an axis that its largest image ({}) lacks, which stays as it is",
                                source, size.text, size_text(largest)));
  }
  for (const auto& layers : std::exchange(unsized_, {})) {
    add_sized(layers, [&](const Problem& problem) {
      std::vector<Problem> sized;
      sized.reserve(distinct.size());
      for (const ImageSize& size : distinct) sized.push_back(resized(problem, largest, size));
      return sized;
    });
  }
  unsized_count_ = 0;
}

void LayerList::add_sized(std::span<const StatedLayer> layers, const AtEachSize& at_each_size) {
  Impossible impossible;
  bool any_possible = false;
  for (const StatedLayer& layer : layers)
    any_possible |= add_variants(layer, at_each_size(layer.stated.problem), impossible);
  if (!any_possible) {
    const std::string name = has_own_name(layers.front()) ? excerpt(layers.front().name) : "a layer";
    impossible.combinations.fail(
        impossible.flags.empty() ? name : fmt::format("{} with {}", name, flags_text(impossible.flags)));
  }
  skipping_flags_.merge(impossible.flags);
}

bool LayerList::add_variants(const StatedLayer& layer, std::vector<Problem> problems, Impossible& impossible) {
  dtype_was_open_ |= !layer.stated.has_dtype;
  layout_was_open_ |= !layer.stated.has_layout;
  pass_was_open_ |= !layer.stated.has_pass;
  const bool has_name = has_own_name(layer);
  const Axis& height = layer.stated.problem.h;
  if (height.size == 1 && height.taps == 1 && height.pad > 0 && padded_row_.empty()) {
    padded_row_ = has_name ? layer.name : to_text(layer.stated.problem);
  }
  multiply_problems(problems, &Problem::n, batches_);
  if (!layer.stated.has_dtype) multiply_problems(problems, &Problem::dtype, dtypes_);
  if (!layer.stated.has_layout) multiply_problems(problems, &Problem::layout, layouts_);
  if (!layer.stated.has_pass) multiply_problems(problems, &Problem::pass, passes_);
  combinations_ += problems.size();
  check_problem_limit(combinations_);
  bool any_possible = false;
  for (const Problem& variant : problems) {
    const Problem problem = in_canonical_form(variant);  // the pass decides how many channels the residual has
    if (impossible.combinations.skips(problem) && skipped_.skips(problem)) {
      impossible.flags.merge(varying_flags(layer.stated, problem));
      continue;
    }
    any_possible = true;
    merge({.name = has_name ? layer.name : to_text(problem), .count = layer.count, .problem = problem});
  }
  return any_possible;
}

std::set<LayerList::Flag> LayerList::varying_flags(const StatedProblem& stated, const Problem& problem) const {
  std::set<Flag> flags;
  if (!stated.has_pass && problem.pass != Pass::fwd) flags.insert(Flag::pass);
  if (is_impossible_in_any_type(problem)) {
    if (!sizes_.empty()) flags.insert(Flag::size);
    if (!batches_.empty()) flags.insert(Flag::batch);
    return flags;
  }
  if (!stated.has_dtype && !dtypes_.empty()) flags.insert(Flag::dtype);
  if (!stated.has_layout && problem.layout != Layout::nhwc && has_eight_bits(problem.dtype)) flags.insert(Flag::layout);
  return flags;
}

std::string LayerList::flags_text(const std::set<Flag>& flags) {
  constexpr std::array names{"--dtype", "--layout", "--size", "--batch", "--pass"};
  std::string text;
  for (const Flag flag : flags) {
    if (!text.empty()) text += flag == *flags.rbegin() ? " or " : ", ";
    text += names.at(static_cast<std::size_t>(flag));
  }
  return text;
}

void LayerList::merge(Layer layer) {
  const auto [place, is_new] = places_.try_emplace(layer.problem, layers_.size());
  if (is_new) {
    layers_.push_back(std::move(layer));
    return;
  }
  Layer& first = layers_[place->second];
  first.count += layer.count;
  if (first.count > kMaxCount) {
    throw InputError(fmt::format("{}: its counts add up to over the limit of {}", first.name, kMaxCount));
  }
  if (merged_++ == 0) first_merged_ = layer.name == first.name ? first.name : layer.name + " into " + first.name;
}

Inputs LayerList::finish(std::vector<std::string> notes) {
  skipped_.report(skipping_flags_.empty() ? "the inputs" : flags_text(skipping_flags_), notes);
  if (merged_ == 1) notes.push_back(fmt::format("merged 1 repeated problem, adding its count: {}", first_merged_));
  if (merged_ > 1) {
    notes.push_back(
        fmt::format("merged {} repeated problems, adding their counts; the first: {}", merged_, first_merged_));
  }
  if (!padded_row_.empty()) {
    notes.push_back(
        fmt::format("{}: h and r are 1, yet h is padded: for a 1-D convolution, pad with pad_w alone", padded_row_));
  }
  const auto note_idle = [&](std::string_view field, bool given, bool was_open) {
    if (given && !was_open)
      notes.push_back(fmt::format("--{0} changed nothing: every input states its own {0}", field));
  };
  note_idle("dtype", !dtypes_.empty(), dtype_was_open_);
  note_idle("layout", !layouts_.empty(), layout_was_open_);
  note_idle("pass", !passes_.empty(), pass_was_open_);
  return {.layers = std::move(layers_), .notes = std::move(notes)};
}

}  // namespace convtune
