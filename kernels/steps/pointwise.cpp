#include "kernels/steps/pointwise.hpp"

#include <numeric>

#include "core/error.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kPointwiseThreads = 256;

/// The tensor that the threads divide.
TensorShape divided_shape(const Problem& problem, PointwiseStep::Kind kind) {
  return shape_of(problem, kind == PointwiseStep::Kind::prologue ? input_of(problem.pass) : output_of(problem.pass));
}

/// A piece's elements, at whatever size.
int widest_pointwise_piece(const Problem& problem, PointwiseStep::Kind kind) {
  const bool is_prologue = kind == PointwiseStep::Kind::prologue;
  const std::int64_t most = 16 / element_bytes(is_prologue ? problem.dtype : problem.output_type());
  if (problem.layout == Layout::nchw)
    return is_prologue && problem.prologue.upsampled != std::array<bool, 3>{} ? 1 : static_cast<int>(most);
  const TensorShape shape = divided_shape(problem, kind);
  return static_cast<int>(
      std::gcd(std::gcd(most, is_prologue ? 0 : problem.slices.residual), std::gcd(shape.channels, shape.pitch())));
}

int pointwise_width(const Problem& problem, PointwiseStep::Kind kind) {
  const std::int64_t run = problem.layout == Layout::nchw ? divided_shape(problem, kind).positions() : 0;
  return static_cast<int>(std::gcd(run, widest_pointwise_piece(problem, kind)));
}

unsigned pointwise_blocks(std::int64_t pieces) {
  const std::int64_t blocks = ceil_div(pieces, kPointwiseThreads);
  if (blocks >= std::int64_t{1} << 31) throw Unsupported("the tensor is too large for a step's own kernel");
  return static_cast<unsigned>(blocks);
}

}  // namespace

std::string PointwiseStep::file(Kind kind) {
  return kind == Kind::prologue ? "kernels/steps/prologue.cuh" : "kernels/steps/epilogue.cuh";
}

std::string PointwiseStep::source(const Problem& problem, Kind kind) {
  const TensorShape shape = divided_shape(problem, kind);
  const bool is_prologue = kind == Kind::prologue;
  const std::int64_t residual_pitch = is_prologue ? 0 : shape_of(problem, Tensor::residual).pitch();
  const std::int64_t indexed = std::max(shape.pixels() * std::max(shape.pitch(), residual_pitch),
                                        divided_shape(without_steps(problem), kind).elements());
  return element_definition(problem.dtype, problem.output_dtype) + index_definition(static_cast<double>(indexed)) +
         fixed_definition({}, true) +
         (is_prologue ? prologue_definition(problem.prologue) : epilogue_definition(problem.epilogue)) +
         constants_definition("Layout", {{"threads", kPointwiseThreads},
                                         {"channels_last", problem.layout == Layout::nhwc},
                                         {"widest", widest_pointwise_piece(problem, kind)},
                                         {"channels", shape.channels},
                                         {"pitch", shape.pitch()},
                                         {"residual_pitch", residual_pitch}}) +
         include_line(file(kind));
}

PointwiseStep::PointwiseStep(const Problem& problem, Kind kind, Compiler& compiler)
    : sizes_(kernel_sizes(divided_shape(problem, kind), divided_shape(problem, kind))),
      width_(pointwise_width(problem, kind)),
      blocks_(pointwise_blocks(divided_shape(problem, kind).elements() / width_)),
      kernel_(compiler.kernel(source(problem, kind))) {}

void PointwiseStep::launch(const void* from, void* to, const Operands& operands, cudaStream_t stream,
                           bool dependent_launch) const {
  kernel_->launch({.grid = blocks_, .threads = kPointwiseThreads, .dependent_launch = dependent_launch}, stream, from,
                  to, sizes_, step_tensors_of(operands), width_);
}

}  // namespace convtune
