#include "kernels/steps/winograd.hpp"

#include "kernels/family.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kWinogradThreads = 128;
constexpr std::int64_t kWinogradBundle = 32;
constexpr std::int64_t kWinogradPoints = 36;

std::int64_t winograd_tiles(const Problem& problem) {
  return problem.n * ceil_div(problem.p(), 4) * ceil_div(problem.q(), 4);
}

std::int64_t winograd_blocks(const Problem& problem, WinogradStep::When when) {
  const std::int64_t tiles = round_up(winograd_tiles(problem), kWinogradBundle);
  if (when == WinogradStep::When::after) return ceil_div(tiles * problem.k, kWinogradThreads);
  return ceil_div(problem.k * problem.c, kWinogradThreads) + ceil_div(tiles * problem.c, kWinogradThreads);
}

}  // namespace

bool suits_winograd(const Problem& problem) {
  const auto is_plain = [](const Axis& axis) { return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1; };
  // Narrower types would lose too much in the transformed tensors, and have tensor cores instead.
  const bool is_wide = !has_tensor_core_type(problem);
  const bool is_bounded = std::max({problem.c, problem.k}) <= 1 << 20 &&
                          std::max(problem.x_elements(), problem.y_elements()) < std::int64_t{1} << 34;
  return is_wide && is_bounded && problem.pass == Pass::fwd && !problem.is_3d() && is_plain(problem.h) &&
         is_plain(problem.w) && problem.groups == 1 && std::min(problem.c, problem.k) >= 16;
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

std::string WinogradStep::source(const Problem& problem, When when) {
  return shape_definition(problem) +
         constants_definition(
             "Layout", {{"threads", kWinogradThreads}, {"bundle", kWinogradBundle}, {"after", when == When::after}}) +
         include_line("kernels/steps/winograd.cuh");
}

WinogradStep::WinogradStep(const Problem& problem, When when, std::string cubin)
    : tiles_(winograd_tiles(problem)),
      blocks_(static_cast<unsigned>(winograd_blocks(problem, when))),
      kernel_(std::move(cubin), kKernelEntry) {}

void WinogradStep::launch(const Operands& plain, const Operands& transformed, cudaStream_t stream,
                          bool dependent_launch) const {
  const auto tensors_in = [](const Operands& operands) { return std::array{operands.x, operands.w, operands.y}; };
  kernel_.launch({.grid = blocks_, .threads = kWinogradThreads, .dependent_launch = dependent_launch}, stream,
                 tensors_in(plain), tensors_in(transformed), addends_of(plain), tiles_);
}

}  // namespace convtune
