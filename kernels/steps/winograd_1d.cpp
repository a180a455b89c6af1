#include "kernels/steps/winograd_1d.hpp"

#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kPairThreads = 256;
constexpr std::int64_t kPairChannels = 8;
// The products saved for each element that the transforms move. An H100 breaks even at about 700.
constexpr std::int64_t kLeastSavedProducts = 512;

Tensor transformed_at(WinogradStep::When when) {
  using enum WinogradStep::When;
  return when == before ? Tensor::x : when == after ? Tensor::y : Tensor::w;
}

std::int64_t channels_of(const Problem& problem, Tensor tensor) { return tensor == Tensor::y ? problem.k : problem.c; }

}  // namespace

bool Winograd1dStep::suits(const Problem& problem) {
  const bool has_its_form = problem.pass == Pass::fwd && problem.constant_filter && problem.layout == Layout::nhwc &&
                            element_bytes(problem.dtype) == 2 && problem.groups == 1 && problem.w.taps == 3 &&
                            problem.w.stride == 1 && problem.w.dilation == 1 && problem.c % kPairChannels == 0 &&
                            problem.k % kPairChannels == 0;
  if (!has_its_form || !has_only_an_epilogue(problem) || find_defect(products(problem))) return false;
  const Problem inner = products(problem);
  return problem.w_elements() / 3 >= kLeastSavedProducts * (problem.c + problem.k) &&
         std::max({inner.x_elements(), inner.w_elements(), inner.y_elements()}) < std::int64_t{1} << 35;
}

Problem Winograd1dStep::products(Problem problem) {
  problem.w = {.size = ceil_div(problem.q(), 2)};
  problem.groups = 4;
  problem.c *= problem.groups;
  problem.k *= problem.groups;
  problem.epilogue = {};
  problem.constant_filter = false;
  return problem;
}

std::string Winograd1dStep::source(const Problem& problem, When when, bool /*any_size*/) {
  return element_definition(problem.dtype) + epilogue_definition(when == When::after ? problem.epilogue : Epilogue{}) +
         constants_definition("Layout", {{"threads", kPairThreads},
                                         {"channels", channels_of(problem, transformed_at(when))},
                                         {"pad", problem.w.pad},
                                         {"after", when == When::after},
                                         {"filter", when == When::once}}) +
         include_line(kFile);
}

Winograd1dStep::Winograd1dStep(const Problem& problem, When when, bool any_size, Compiler& compiler)
    : tensor_(transformed_at(when)),
      rows_(static_cast<unsigned>(shape_of(problem, tensor_).pixels() / shape_of(problem, tensor_).extent[2])),
      pairs_(when == When::once ? 1 : static_cast<unsigned>(ceil_div(problem.q(), 2))),
      width_(static_cast<int>(shape_of(problem, tensor_).extent[2])),
      blocks_(static_cast<unsigned>(
          ceil_div(std::int64_t{rows_} * pairs_ * channels_of(problem, tensor_) / kPairChannels, kPairThreads))),
      kernel_(compiler.kernel(source(problem, when, any_size))) {}

void Winograd1dStep::launch(const Operands& plain, const Operands& transformed, cudaStream_t stream,
                            bool dependent_launch) const {
  kernel_->launch({.grid = blocks_, .threads = kPairThreads, .dependent_launch = dependent_launch}, stream,
                  pointer_to(plain, tensor_), pointer_to(transformed, tensor_), step_tensors_of(plain), rows_, pairs_,
                  width_);
}

}  // namespace convtune
