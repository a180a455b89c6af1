#include "core/tensors.hpp"

namespace convtune {
namespace {

constexpr std::array kOperandMembers{&Operands::x,
                                     &Operands::w,
                                     &Operands::y,
                                     &Operands::bias,
                                     &Operands::residual,
                                     &Operands::scale,
                                     &Operands::input_scale,
                                     &Operands::input_shift,
                                     &Operands::statistics,
                                     &Operands::tensor_scale,
                                     &Operands::residual_scale,
                                     &Operands::output_scale};
static_assert(kOperandMembers.size() == kTensorRoles);

}  // namespace

std::vector<std::int64_t> TensorShape::sizes(bool is_3d) const {
  std::vector<std::int64_t> all{outer, channels};
  all.insert(all.end(), extent.begin() + (is_3d ? 0 : 1), extent.end());
  return all;
}

std::vector<std::int64_t> TensorShape::strides(bool is_3d, Layout layout) const {
  const std::int64_t step = layout == Layout::nhwc ? pitch() : 1;
  const TensorShape apart{pitch() * positions(),
                          layout == Layout::nhwc ? 1 : positions(),
                          {extent[1] * extent[2] * step, extent[2] * step, step}};
  return apart.sizes(is_3d);
}

Runs TensorShape::runs(Layout layout) const {
  if (wider_channels == 0) return {1, elements(), elements()};
  if (layout == Layout::nhwc) return {pixels(), channels, pitch()};
  return {outer, channels * positions(), pitch() * positions()};
}

TensorShape shape_of(const Problem& problem, Tensor tensor) {
  const auto [d, h, w] = problem.axes();
  const auto images = [&](Per per) { return per == Per::image ? problem.n : 1; };
  const auto stored = [&](std::size_t axis, std::int64_t size) {
    return problem.prologue.upsampled.at(axis) ? size / 2 : size;
  };
  switch (tensor) {
    case Tensor::x:
      return {problem.n, problem.c, {stored(0, d.size), stored(1, h.size), stored(2, w.size)}, problem.slices.x};
    case Tensor::w:
      return {problem.k, problem.group_c(), {d.taps, h.taps, w.taps}};
    case Tensor::y:
      return {problem.n, problem.k, {d.output(), h.output(), w.output()}, problem.slices.y};
    case Tensor::residual: {
      TensorShape shape = shape_of(problem, output_of(problem.pass));
      shape.wider_channels = problem.slices.residual;
      return shape;
    }
    case Tensor::input_scale:
    case Tensor::input_shift:
      return {images(problem.prologue.affine), problem.input_channels()};
    case Tensor::statistics:
      return {2 * images(problem.epilogue.statistics), problem.output_channels()};
    case Tensor::bias:
    case Tensor::scale:
      return {1, problem.output_channels()};
    default:
      return {};
  }
}

DataType type_of(const Problem& problem, Tensor tensor) {
  if (tensor == Tensor::y || tensor == Tensor::residual) return problem.output_type();
  const bool is_wide = tensor >= Tensor::scale || (tensor == Tensor::bias && has_eight_bits(problem.dtype));
  return is_wide && problem.dtype != DataType::fp64 ? DataType::fp32 : problem.dtype;
}

std::int64_t bytes_of(const Problem& problem, Tensor tensor) {
  return shape_of(problem, tensor).runs(problem.layout).span() * element_bytes(type_of(problem, tensor));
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

Tensor input_of(Pass pass) { return pass == Pass::dgrad ? Tensor::y : Tensor::x; }

std::vector<Tensor> inputs_of(const Problem& problem) {
  std::vector inputs{Tensor::x, Tensor::w, Tensor::y};
  std::erase(inputs, output_of(problem.pass));
  if (problem.epilogue.bias) inputs.push_back(Tensor::bias);
  if (problem.epilogue.residual) inputs.push_back(Tensor::residual);
  if (problem.epilogue.scale) inputs.push_back(Tensor::scale);
  if (problem.prologue.affine != Per::none) inputs.insert(inputs.end(), {Tensor::input_scale, Tensor::input_shift});
  if (problem.epilogue.tensor_scale) inputs.push_back(Tensor::tensor_scale);
  if (scales_residual(problem)) inputs.push_back(Tensor::residual_scale);
  if (problem.epilogue.output_scale) inputs.push_back(Tensor::output_scale);
  return inputs;
}

std::vector<Tensor> outputs_of(const Problem& problem) {
  if (problem.epilogue.statistics == Per::none) return {output_of(problem.pass)};
  return {Tensor::statistics, output_of(problem.pass)};
}

std::vector<Tensor> tensors_of(const Problem& problem) {
  auto tensors = inputs_of(problem);
  for (const Tensor output : outputs_of(problem)) tensors.push_back(output);
  return tensors;
}

std::int64_t sum_length(const Problem& problem) {
  if (problem.pass == Pass::fwd) return problem.depth();
  return problem.pass == Pass::dgrad ? problem.depth() / problem.group_c() * problem.group_k() : problem.pixels();
}

std::int64_t& wider_channels_of(Slices& slices, Tensor tensor) {
  return tensor == Tensor::x ? slices.x : tensor == Tensor::y ? slices.y : slices.residual;
}

void*& pointer_to(Operands& operands, Tensor tensor) {
  return operands.*kOperandMembers.at(static_cast<std::size_t>(tensor));
}

void* pointer_to(const Operands& operands, Tensor tensor) {
  return operands.*kOperandMembers.at(static_cast<std::size_t>(tensor));
}

}  // namespace convtune
