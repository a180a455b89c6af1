#include "runtime/plain_kernel.hpp"

#include <fmt/format.h>

#include "core/tensors.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"
#include "runtime/plain_task.hpp"

namespace convtune {

std::span<const EmbeddedFile> plain_kernel_files();

namespace {

constexpr int kPlainThreads = 128;
constexpr std::int64_t kMostPlainBlocks = 1 << 20;

plain::PlainTask plain_task(const Problem& problem) {
  const auto axis = [&](std::size_t i) {
    const Axis a = problem.axes().at(i);
    return plain::PlainAxis{
        a.size, a.taps, a.pad, a.stride, a.dilation, a.output(), problem.prologue.upsampled.at(i) ? 2 : 1};
  };
  const auto tensor = [&](Tensor which) {
    const TensorShape shape = shape_of(problem, which);
    return plain::PlainTensor{shape.channels, shape.positions(), shape.pitch()};
  };
  return {.work = problem.pass == Pass::wgrad ? plain::PlainWork::filter_gradient : plain::PlainWork::convolution,
          .writes_x = problem.pass == Pass::dgrad,
          .channels_last = problem.layout == Layout::nhwc,
          .images = problem.n,
          .group_c = problem.group_c(),
          .group_k = problem.group_k(),
          .outputs = shape_of(problem, output_of(problem.pass)).elements(),
          .axes = {axis(2), axis(1), axis(0)},
          .x = tensor(Tensor::x),
          .w = tensor(Tensor::w),
          .y = tensor(Tensor::y),
          .residual = tensor(Tensor::residual)};
}

class PlainPlan : public Plan {
 public:
  PlainPlan(const Problem& problem, std::shared_ptr<const Kernel> kernel)
      : Plan({.alignment_bytes = element_bytes(problem.dtype)}),
        tasks_{plain_task(problem)},
        kernel_(std::move(kernel)) {
    if (problem.epilogue.statistics == Per::none) return;
    tasks_.push_back(tasks_.front());
    tasks_.back().work = plain::PlainWork::statistics;
    tasks_.back().outputs = shape_of(problem, Tensor::statistics).elements() / 2;
  }

  void launch(const Operands& operands, cudaStream_t stream) const override {
    for (const plain::PlainTask& task : tasks_) {
      const std::int64_t blocks = std::min(ceil_div(task.outputs, kPlainThreads), kMostPlainBlocks);
      kernel_->launch({.grid = static_cast<unsigned>(blocks), .threads = kPlainThreads}, stream, operands.x, operands.w,
                      operands.y, step_tensors_of(operands), task, blocks * kPlainThreads);
    }
  }

 private:
  std::vector<plain::PlainTask> tasks_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace

std::string plain_kernel_source(const Problem& problem) {
  std::string source = element_definition(problem.dtype, problem.output_dtype) + prologue_definition(problem.prologue) +
                       epilogue_definition(problem.epilogue) +
                       fmt::format("constexpr int kThreads = {};\n", kPlainThreads);
  for (const EmbeddedFile& file : plain_kernel_files()) source += file.text;
  return source;
}

std::unique_ptr<Plan> make_plain_plan(const Problem& problem, Compiler& compiler) {
  return std::make_unique<PlainPlan>(problem, compiler.kernel(plain_kernel_source(problem)));
}

}  // namespace convtune
