#include "runtime/plain_kernel.hpp"

#include <fmt/format.h>

#include "core/tensors.hpp"
#include "kernels/family.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"

namespace convtune {

std::span<const EmbeddedFile> plain_kernel_files();

namespace {

constexpr int kPlainThreads = 128;
constexpr std::int64_t kMostPlainBlocks = 1 << 20;

/// As in the kernel.
struct PlainTask {
  std::array<std::int64_t, 6> sizes;
  std::array<std::array<std::int64_t, 6>, 3> axes;
  std::array<std::array<std::int64_t, 2>, 3> tensors;
};

std::int64_t output_elements(const Problem& problem) { return shape_of(problem, output_of(problem.pass)).elements(); }

PlainTask plain_task(const Problem& problem) {
  const auto axis = [](const Axis& a) { return std::array{a.size, a.taps, a.pad, a.stride, a.dilation, a.output()}; };
  const auto tensor = [&](Tensor which) {
    const TensorShape shape = shape_of(problem, which);
    return std::array{shape.channels, shape.positions()};
  };
  return {{static_cast<std::int64_t>(problem.pass), problem.layout == Layout::nhwc ? 1 : 0, problem.n,
           problem.group_c(), problem.group_k(), output_elements(problem)},
          {axis(problem.w), axis(problem.h), axis(problem.d)},
          {tensor(Tensor::x), tensor(Tensor::w), tensor(Tensor::y)}};
}

class PlainPlan : public Plan {
 public:
  PlainPlan(const Problem& problem, std::string cubin)
      : Plan({.alignment_bytes = element_bytes(problem.dtype)}),
        task_(plain_task(problem)),
        blocks_(std::min(ceil_div(output_elements(problem), kPlainThreads), kMostPlainBlocks)),
        kernel_(std::move(cubin), kKernelEntry) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    kernel_.launch({.grid = static_cast<unsigned>(blocks_), .threads = kPlainThreads}, stream, operands.x, operands.w,
                   operands.y, addends_of(operands), task_, blocks_ * kPlainThreads);
  }

 private:
  PlainTask task_;
  std::int64_t blocks_;
  Kernel kernel_;
};

}  // namespace

std::string plain_kernel_source(const Problem& problem) {
  return fmt::format("{}{}constexpr int kThreads = {};\n{}", element_definition(problem.dtype),
                     epilogue_definition(problem.epilogue), kPlainThreads, plain_kernel_files().front().text);
}

std::unique_ptr<Plan> make_plain_plan(const Problem& problem, Compiler& compiler) {
  return std::make_unique<PlainPlan>(problem, compiler.compile(plain_kernel_source(problem)));
}

}  // namespace convtune
