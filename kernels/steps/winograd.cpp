#include "kernels/steps/winograd.hpp"

#include "kernels/family.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kWinogradThreads = 128;
constexpr std::int64_t kWinogradBundle = 32;
constexpr std::int64_t kWinogradPoints = 36;

Tiling winograd_tiling(const Problem& problem) { return {ceil_div(problem.p(), 4), ceil_div(problem.q(), 4)}; }

std::int64_t winograd_tiles(const Problem& problem) {
  return problem.n * winograd_tiling(problem).down * winograd_tiling(problem).across;
}

bool transforms_filter(const Problem& problem, WinogradStep::When when) {
  return when == (problem.constant_filter ? WinogradStep::When::once : WinogradStep::When::before);
}

/// `tiles` is 0 where only the filter is transformed.
std::int64_t winograd_blocks(const Problem& problem, WinogradStep::When when, std::int64_t tiles) {
  const std::int64_t channels = when == WinogradStep::When::after ? problem.k : problem.c;
  return (transforms_filter(problem, when) ? ceil_div(problem.k * problem.c, kWinogradThreads) : 0) +
         ceil_div(round_up(tiles, kWinogradBundle) * channels, kWinogradThreads);
}

}  // namespace

bool suits_winograd(const Problem& problem) {
  const auto is_plain = [](const Axis& axis) { return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1; };
  // Narrower types would lose too much in the transformed tensors, and have tensor cores instead.
  const bool is_wide = !has_tensor_core_type(problem);
  const bool is_bounded = std::max({problem.c, problem.k}) <= 1 << 20 &&
                          std::max(problem.x_elements(), problem.y_elements()) < std::int64_t{1} << 34;
  const bool has_its_steps =
      problem.prologue == Prologue{} && problem.epilogue.statistics == Per::none && problem.slices == Slices{};
  return is_wide && is_bounded && has_its_steps && problem.pass == Pass::fwd && !problem.is_3d() &&
         is_plain(problem.h) && is_plain(problem.w) && problem.groups == 1 && std::min(problem.c, problem.k) >= 16;
}

Problem winograd_products(const Problem& problem) {
  return {.n = ceil_div(winograd_tiles(problem), kWinogradBundle),
          .c = kWinogradPoints * problem.c,
          .k = kWinogradPoints * problem.k,
          .groups = kWinogradPoints,
          .w = {.size = kWinogradBundle},
          .dtype = problem.dtype,
          .layout = problem.layout};
}

std::string WinogradStep::source(const Problem& problem, When when, bool any_size) {
  return shape_definition(problem, any_size, winograd_tiling(problem)) +
         constants_definition("Layout", {{"threads", kWinogradThreads},
                                         {"bundle", kWinogradBundle},
                                         {"after", when == When::after},
                                         {"filter", transforms_filter(problem, when)}}) +
         include_line(kFile);
}

WinogradStep::WinogradStep(const Problem& problem, When when, bool any_size, Compiler& compiler)
    : sizes_(kernel_sizes(problem, winograd_tiling(problem))),
      tiles_(when == When::once ? 0 : winograd_tiles(problem)),
      blocks_(static_cast<unsigned>(winograd_blocks(problem, when, tiles_))),
      kernel_(compiler.kernel(source(problem, when, any_size))) {}

void WinogradStep::launch(const Operands& plain, const Operands& transformed, cudaStream_t stream,
                          bool dependent_launch) const {
  const auto tensors_in = [](const Operands& operands) { return std::array{operands.x, operands.w, operands.y}; };
  kernel_->launch({.grid = blocks_, .threads = kWinogradThreads, .dependent_launch = dependent_launch}, stream,
                  tensors_in(plain), tensors_in(transformed), sizes_, step_tensors_of(plain), tiles_);
}

}  // namespace convtune
