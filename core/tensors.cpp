#include "core/tensors.hpp"

namespace convtune {
namespace {

constexpr std::array kOperandMembers{&Operands::x, &Operands::w, &Operands::y, &Operands::bias, &Operands::residual};

}  // namespace

std::vector<std::int64_t> TensorShape::sizes(bool is_3d) const {
  std::vector<std::int64_t> all{outer, channels};
  all.insert(all.end(), extent.begin() + (is_3d ? 0 : 1), extent.end());
  return all;
}

std::vector<std::int64_t> TensorShape::strides(bool is_3d, Layout layout) const {
  const std::int64_t step = layout == Layout::nhwc ? channels : 1;
  const TensorShape apart{channels * positions(),
                          layout == Layout::nhwc ? 1 : positions(),
                          {extent[1] * extent[2] * step, extent[2] * step, step}};
  return apart.sizes(is_3d);
}

TensorShape shape_of(const Problem& problem, Tensor tensor) {
  const auto [d, h, w] = problem.axes();
  if (tensor == Tensor::x) return {problem.n, problem.c, {d.size, h.size, w.size}};
  if (tensor == Tensor::w) return {problem.k, problem.group_c(), {d.taps, h.taps, w.taps}};
  if (tensor == Tensor::bias) return {1, problem.k};
  return {problem.n, problem.k, {d.output(), h.output(), w.output()}};
}

std::int64_t bytes_of(const Problem& problem, Tensor tensor) {
  return shape_of(problem, tensor).elements() * element_bytes(problem.dtype);
}

std::vector<std::int64_t> along_axes(const Problem& problem, std::int64_t Axis::* field) {
  std::vector values{problem.h.*field, problem.w.*field};
  if (problem.is_3d()) values.insert(values.begin(), problem.d.*field);
  return values;
}

Tensor output_of(Pass pass) {
  if (pass == Pass::fwd) return Tensor::y;
  return pass == Pass::dgrad ? Tensor::x : Tensor::w;
}

std::vector<Tensor> inputs_of(const Problem& problem) {
  std::vector inputs{Tensor::x, Tensor::w, Tensor::y};
  std::erase(inputs, output_of(problem.pass));
  if (problem.epilogue.bias) inputs.push_back(Tensor::bias);
  if (problem.epilogue.residual) inputs.push_back(Tensor::residual);
  return inputs;
}

std::vector<Tensor> tensors_of(const Problem& problem) {
  auto tensors = inputs_of(problem);
  tensors.push_back(output_of(problem.pass));
  return tensors;
}

std::int64_t sum_length(const Problem& problem) {
  if (problem.pass == Pass::fwd) return problem.depth();
  return problem.pass == Pass::dgrad ? problem.depth() / problem.group_c() * problem.group_k() : problem.pixels();
}

void*& pointer_to(Operands& operands, Tensor tensor) {
  return operands.*kOperandMembers.at(static_cast<std::size_t>(tensor));
}

void* pointer_to(const Operands& operands, Tensor tensor) {
  return operands.*kOperandMembers.at(static_cast<std::size_t>(tensor));
}

}  // namespace convtune
