#include "formats/importers/imported.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {

std::int64_t read_extent(std::string_view what, std::string_view text) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 30;
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    throw InputError(fmt::format("{} ({}) is not a whole number", what, excerpt(text)));
  }
  const auto value = to_integer(text);
  if (!value || *value > kLimit || *value < -kLimit) {
    throw InputError(fmt::format("{} ({}) is over the limit of {}", what, excerpt(text), kLimit));
  }
  return *value;
}

void fit_end_padding(Axis& axis, std::int64_t output) {
  // Any end padding from `least` up to a stride more gives the same outputs: the filter never reaches the rest.
  const std::int64_t least = (output - 1) * axis.stride + axis.reach() - axis.size - axis.pad;
  if (axis.pad < 0 || least + axis.stride <= 0) throw Indescribable("negative padding");
  const bool symmetric = axis.pad >= least && axis.pad < least + axis.stride;
  axis.pad_end = symmetric ? axis.pad : std::max<std::int64_t>(least, 0);
}

bool ImportedLayers::fit_eight_bits(Problem& problem) {
  if (problem.pass != Pass::fwd) {
    remark("skipped, for a gradient in 8 bits");
    return false;
  }
  const Layout given = std::exchange(problem.layout, Layout::nhwc);
  Problem geometry = without_steps(problem);
  geometry.dtype = DataType::fp16;
  geometry.output_dtype.reset();
  if (const auto defect = find_defect(problem); defect && !find_defect(geometry)) {
    remark("skipped, since " + *defect);
    return false;
  }
  if (given != Layout::nhwc) remark("took nchw as nhwc, the only layout of 8-bit layers");
  return true;
}

void ImportedLayers::add(StatedLayer layer) {
  if (has_eight_bits(layer.stated.problem.dtype) && !fit_eight_bits(layer.stated.problem)) return;
  if (const auto defect = find_defect(layer.stated.problem)) throw InputError(*defect);
  if (layer.count < 1 || layer.count > kMaxCount) {
    throw InputError(fmt::format("count ({}) must be from 1 to {}", layer.count, kMaxCount));
  }
  if (const auto place = places_.find(layer.stated.problem); place != places_.end()) {
    std::int64_t& count = layers_[place->second].count;
    if (count + layer.count > kMaxCount) {
      throw InputError(fmt::format("this problem's counts add up to over the limit of {}", kMaxCount));
    }
    count += layer.count;
  } else {
    if (layers_.size() == kMaxProblems) {
      throw InputError(fmt::format("there are over {} different problems, which is the limit", kMaxProblems));
    }
    places_.emplace(layer.stated.problem, layers_.size());
    layers_.push_back(std::move(layer));
  }
  ++added_;
}

void ImportedLayers::remark(std::string_view text) {
  constexpr std::size_t kMostKinds = 50;
  const bool has_room = remarks_.size() < kMostKinds || remarks_.contains(std::string(text));
  Tally& tally = remarks_[std::string(has_room ? text : "skipped or ignored, for yet other reasons")];
  if (tally.times++ == 0) tally.first_line = line_;
}

void ImportedLayers::fail(std::string_view cause) const {
  throw InputError(fmt::format("{}:{}: {}", source_, line_, cause));
}

std::vector<StatedLayer> ImportedLayers::finish(std::vector<std::string>& notes, std::string_view hint) {
  std::vector<std::string> remarks;
  for (const auto& [text, tally] : remarks_) {
    remarks.push_back(tally.times == 1
                          ? fmt::format("{} (once, at line {})", text, tally.first_line)
                          : fmt::format("{} ({} times, first at line {})", text, tally.times, tally.first_line));
  }
  if (layers_.empty()) {
    if (remarks.empty()) remarks.emplace_back(hint);
    throw InputError(
        fmt::format("{}: has no convolution that convtune can describe: {}", source_, fmt::join(remarks, "; ")));
  }
  for (const auto& text : remarks) notes.push_back(fmt::format("{}: {}", source_, text));
  if (added_ > layers_.size()) {
    notes.push_back(
        fmt::format("{}: merged {} convolutions into {}, adding their counts", source_, added_, layers_.size()));
  }
  return std::move(layers_);
}

}  // namespace convtune
