#include "formats/image_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formats/problems/sweep.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

constexpr std::int64_t kWholeInBasisPoints = 10'000;
constexpr double kLargestPercentage = 1e6;
constexpr std::array kImageAxes{&Problem::d, &Problem::h, &Problem::w};

ImageSize parse_percentage(std::string_view item) {
  const double percentage =
      read_real("the percentage", trim_spaces(item.substr(0, item.size() - 1)), DecimalMark::point);
  const bool is_in_range = percentage >= 0.01 && percentage <= kLargestPercentage;
  if (!is_in_range)
    throw InputError(fmt::format("{} must lie between 0.01% and {}%", excerpt(item), kLargestPercentage));
  return {.text = std::string(item), .basis_points = std::llround(percentage * 100)};
}

ImageSize parse_extents(std::string_view item) {
  ImageSize size{.text = lower_case(item)};
  const auto parts = split(size.text, 'x');
  for (const auto part : parts) {
    const auto extent = to_integer(trim_spaces(part));
    if (!extent || parts.size() > kImageAxes.size())
      throw InputError(fmt::format("{} is no size: write 256, 288x352, 16x288x352 or 60%", excerpt(item)));
    Problem probe;
    (probe.*kImageAxes.at(kImageAxes.size() - parts.size() + size.extents.size())).size = *extent;
    if (const auto defect = find_defect(probe)) throw InputError(*defect);
    size.extents.push_back(*extent);
  }
  return size;
}

/// Nothing for the depth of `288x352`.
std::optional<std::int64_t> extent_along(const ImageSize& size, std::size_t axis) {
  if (size.extents.size() == 1) return size.extents[0];
  const std::size_t unnamed = kImageAxes.size() - size.extents.size();
  return axis < unnamed ? std::nullopt : std::optional(size.extents[axis - unnamed]);
}

}  // namespace

std::vector<ImageSize> parse_image_sizes(std::string_view list) {
  std::vector<ImageSize> sizes;
  for (const std::string& item : list_items(list))
    sizes.push_back(item.ends_with('%') ? parse_percentage(item) : parse_extents(item));
  return sizes;
}

Problem resized(Problem problem, const Problem& largest, const ImageSize& size) {
  for (std::size_t i = 0; i < kImageAxes.size(); ++i) {
    std::int64_t& extent = (problem.*kImageAxes.at(i)).size;
    const std::int64_t whole = (largest.*kImageAxes.at(i)).size;
    const std::int64_t repeats = problem.prologue.upsampled.at(i) ? 2 : 1;
    const std::int64_t stored = extent / repeats;
    if (stored == 1) continue;
    if (size.extents.empty()) {
      extent = repeats * ceil_div(stored * size.basis_points, kWholeInBasisPoints);
    } else if (const auto wanted = extent_along(size, i); wanted && whole > 1) {
      extent = repeats * ceil_div(stored * *wanted, whole);
    }
  }
  return problem;
}

bool names_missing_axis(const ImageSize& size, const Problem& largest) {
  if (size.extents.size() < 2) return false;
  for (std::size_t i = 0; i < kImageAxes.size(); ++i) {
    if (extent_along(size, i).value_or(1) > 1 && (largest.*kImageAxes.at(i)).size == 1) return true;
  }
  return false;
}

}  // namespace convtune
