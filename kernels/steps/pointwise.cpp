#include "kernels/steps/pointwise.hpp"

#include <numeric>

#include "core/error.hpp"
#include "core/tensors.hpp"
#include "kernels/family.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kPointwiseThreads = 256;

std::int64_t output_channel_step(const Problem& problem) {
  return problem.layout == Layout::nhwc ? 1 : shape_of(problem, Tensor::y).positions();
}

/// A piece lies within one pixel, or within one channel.
std::int64_t pointwise_width(const Problem& problem) {
  const std::int64_t step = output_channel_step(problem);
  return std::gcd(step == 1 ? problem.k : step, 16 / element_bytes(problem.dtype));
}

unsigned pointwise_blocks(const Problem& problem) {
  const std::int64_t blocks = ceil_div(problem.y_elements(), kPointwiseThreads * pointwise_width(problem));
  if (blocks >= std::int64_t{1} << 31) throw Unsupported("the output is too large for the epilogue's kernel");
  return static_cast<unsigned>(blocks);
}

}  // namespace

std::string PointwiseStep::source(const Problem& problem) {
  return element_definition(problem.dtype) + index_definition(static_cast<double>(problem.y_elements())) +
         epilogue_definition(problem.epilogue) +
         constants_definition("Layout", {{"threads", kPointwiseThreads},
                                         {"width", pointwise_width(problem)},
                                         {"channels", problem.k},
                                         {"channel_step", output_channel_step(problem)}}) +
         include_line("kernels/steps/pointwise.cuh");
}

PointwiseStep::PointwiseStep(const Problem& problem, std::string cubin)
    : elements_(problem.y_elements()), blocks_(pointwise_blocks(problem)), kernel_(std::move(cubin), kKernelEntry) {}

void PointwiseStep::launch(const Operands& operands, cudaStream_t stream, bool dependent_launch) const {
  kernel_.launch({.grid = blocks_, .threads = kPointwiseThreads, .dependent_launch = dependent_launch}, stream,
                 operands.y, addends_of(operands), elements_);
}

}  // namespace convtune
