#include "formats/layer_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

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

void LayerList::add(const StatedLayer& layer) {
  if (sizes_.empty()) {
    add_variants(layer, {layer.stated.problem});
  } else {
    unsized_.push_back(layer);
    check_problem_limit(unsized_.size());
  }
}

void LayerList::end_input(std::string_view source, std::vector<std::string>& notes) {
  if (unsized_.empty()) return;
  const Problem largest = std::ranges::max_element(unsized_, {}, image_positions)->stated.problem;
  // `256,256x256` does not make a layer occur twice.
  std::vector<ImageSize> distinct;
  std::set<Problem> seen;
  for (const ImageSize& size : sizes_) {
    if (seen.insert(resized(largest, largest, size)).second) distinct.push_back(size);
    if (!names_missing_axis(size, largest)) continue;
    notes.push_back(fmt::format("{}: --size {} names an axis that its largest image ({}) lacks, which stays as it is",
                                source, size.text, size_text(largest)));
  }
  for (const StatedLayer& layer : unsized_) {
    std::vector<Problem> sized;
    sized.reserve(distinct.size());
    for (const ImageSize& size : distinct) sized.push_back(resized(layer.stated.problem, largest, size));
    add_variants(layer, std::move(sized));
  }
  unsized_.clear();
}

void LayerList::add_variants(const StatedLayer& layer, std::vector<Problem> problems) {
  dtype_was_open_ |= !layer.stated.has_dtype;
  layout_was_open_ |= !layer.stated.has_layout;
  pass_was_open_ |= !layer.stated.has_pass;
  // A name that is the problem's own text would mislead once a flag has changed the problem.
  const bool has_name = !layer.name.empty() && layer.name != to_text(layer.stated.problem);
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
  SkippedCombinations own;
  bool any_possible = false;
  for (const Problem& variant : problems) {
    const Problem problem = in_canonical_form(variant);  // the pass decides how many channels the residual has
    if (own.skips(problem) && skipped_.skips(problem)) continue;
    any_possible = true;
    merge({.name = has_name ? layer.name : to_text(problem), .count = layer.count, .problem = problem});
  }
  if (!any_possible) own.fail(fmt::format("{} with {}", has_name ? excerpt(layer.name) : "a layer", varying_flags()));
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
  skipped_.report(varying_flags(), notes);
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
