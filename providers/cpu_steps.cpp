#include "providers/cpu_steps.hpp"

#include <cmath>
#include <utility>

#include "core/element.hpp"

namespace convtune {
namespace {

struct HostMath {
  static double tanh(double x) { return std::tanh(x); }
  static double erf(double x) { return std::erf(x); }
  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
  static double gated(double x, double u) { return x * sigmoid(2 * u); }
};

}  // namespace

HostTensors::HostTensors(const Problem& problem, const Operands& operands)
    : problem_(problem), input_(input_of(problem.pass)), has_prologue_(problem.prologue != Prologue{}) {
  // Every role, since listing the problem's own would allocate.
  for (std::size_t role = 0; role < kTensorRoles; ++role) {
    const auto tensor = static_cast<Tensor>(role);
    tensors_.at(role) = {shape_of(problem, tensor), type_of(problem, tensor), pointer_to(operands, tensor)};
  }
}

double HostTensors::load(Tensor tensor, const HostPlace& place) const {
  const auto& [shape, type, data] = located(tensor);
  return load_element(data, shape.offset(problem_.layout, place.outer, place.channel, place.position), type);
}

void HostTensors::store(Tensor tensor, const HostPlace& place, double value) const {
  const auto& [shape, type, data] = located(tensor);
  store_element(data, shape.offset(problem_.layout, place.outer, place.channel, place.position), type, value);
}

double HostTensors::input(HostPlace place) const {
  if (!has_prologue_) return load(input_, place);
  const Prologue& prologue = problem_.prologue;
  std::int64_t left = std::exchange(place.position, 0);
  for (std::int64_t step = 1; const std::size_t axis : {2U, 1U, 0U}) {
    const std::int64_t stored = located(input_).shape.extent.at(axis);
    const std::int64_t factor = prologue.upsampled.at(axis) ? 2 : 1;
    place.position += left % (stored * factor) / factor * step;
    left /= stored * factor;
    step *= stored;
  }
  double value = load(input_, place);
  if (prologue.affine != Per::none) {
    const HostPlace own{prologue.affine == Per::image ? place.outer : 0, place.channel};
    value = value * load(Tensor::input_scale, own) + load(Tensor::input_shift, own);
  }
  return rounded_to(problem_.dtype, activate<HostMath>(prologue.activation, prologue.slope, value));
}

void HostTensors::finish(const HostPlace& place, double sum) const {
  const Epilogue& epilogue = problem_.epilogue;
  double residual = epilogue.residual ? load(Tensor::residual, place) : 0;
  if (scales_residual(problem_)) residual *= load(Tensor::residual_scale, {});
  if (epilogue.tensor_scale) sum *= load(Tensor::tensor_scale, {});
  if (epilogue.scale) sum *= load(Tensor::scale, {0, place.channel});
  if (epilogue.bias) sum += load(Tensor::bias, {0, place.channel});
  if (epilogue.residual && !epilogue.residual_last) sum += residual;
  sum = activate<HostMath>(epilogue.activation, epilogue.slope, sum);
  if (epilogue.residual_last) sum += residual;
  if (epilogue.output_scale) sum *= load(Tensor::output_scale, {});
  store(output_of(problem_.pass), place, sum);
}

void HostTensors::write_statistics() const {
  if (problem_.epilogue.statistics == Per::none) return;
  const Tensor output = output_of(problem_.pass);
  const TensorShape& shape = located(output).shape;
  const std::int64_t rows = located(Tensor::statistics).shape.outer / 2;
  const std::int64_t count = shape.pixels() / rows;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t channel = 0; channel < shape.channels; ++channel) {
      const auto average = [&](auto term) {
        long double sum = 0;
        for (std::int64_t pixel = row * count; pixel < (row + 1) * count; ++pixel)
          sum += term(load(output, {pixel / shape.positions(), channel, pixel % shape.positions()}));
        return static_cast<double>(sum / count);
      };
      const double mean = average([](double value) { return value; });
      store(Tensor::statistics, {row, channel}, mean);
      store(Tensor::statistics, {rows + row, channel},
            average([&](double value) { return (value - mean) * (value - mean); }));
    }
  }
}

}  // namespace convtune
