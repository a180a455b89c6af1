#include "kernels/steps/fold_filter.hpp"

#include <numeric>

#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kFoldThreads = 256;

/// From one tap of the flipped filter to the next.
std::int64_t flipped_tap_step(const Problem& problem) { return problem.layout == Layout::nhwc ? problem.group_k() : 1; }

std::int64_t fold_width(const Problem& problem) {
  return std::gcd(flipped_tap_step(problem), 16 / element_bytes(problem.dtype));
}

}  // namespace

std::string FilterFold::source(const Problem& problem) {
  const auto& folds = problem.prologue.upsampled;
  return element_definition(problem.dtype) +
         constants_definition("Layout", {{"threads", kFoldThreads},
                                         {"width", fold_width(problem)},
                                         {"tap_pieces", flipped_tap_step(problem) / fold_width(problem)},
                                         {"t", problem.d.taps},
                                         {"r", problem.h.taps},
                                         {"s", problem.w.taps},
                                         {"folds_d", folds[0]},
                                         {"folds_h", folds[1]},
                                         {"folds_w", folds[2]}}) +
         include_line(kFile);
}

FilterFold::FilterFold(const Problem& problem, Compiler& compiler)
    : pieces_(problem.c * problem.group_k() / fold_width(problem)), kernel_(compiler.kernel(source(problem), 0)) {
  for (std::size_t i = 0; const Axis& axis : problem.axes())
    pieces_ *= axis.taps + (problem.prologue.upsampled.at(i++) ? 1 : 0);
}

void FilterFold::launch(const void* flipped, void* folded, cudaStream_t stream, bool dependent_launch) const {
  const LaunchShape shape{.grid = static_cast<unsigned>(ceil_div(pieces_, kFoldThreads)),
                          .threads = kFoldThreads,
                          .dependent_launch = dependent_launch};
  kernel_->launch(shape, stream, flipped, folded, pieces_);
}

}  // namespace convtune
