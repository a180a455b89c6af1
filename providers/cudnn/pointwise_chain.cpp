#include "providers/cudnn/pointwise_chain.hpp"

#include "core/error.hpp"

namespace convtune {
namespace {

using Chain = std::vector<PointwiseOperation>;

Chain activation_chain(Activation activation, double slope) {
  const PointwiseOperation relu6{.mode = CUDNN_POINTWISE_RELU_FWD,
                                 .setting = {{CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, 6}}};
  Chain hard{{.mode = CUDNN_POINTWISE_ADD, .scalar = 0}, relu6, {.mode = CUDNN_POINTWISE_MUL, .scalar = 1}};
  switch (activation) {
    case Activation::none:
      return {};
    case Activation::relu:
      return {{CUDNN_POINTWISE_RELU_FWD}};
    case Activation::relu6:
      return {relu6};
    case Activation::silu:
      return {{.mode = CUDNN_POINTWISE_SWISH_FWD, .setting = {{CUDNN_ATTR_POINTWISE_SWISH_BETA, 1}}}};
    case Activation::gelu:
      return {{CUDNN_POINTWISE_GELU_FWD}};
    case Activation::leakyrelu:
      return {{.mode = CUDNN_POINTWISE_RELU_FWD, .setting = {{CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, slope}}}};
    case Activation::hardswish:
      hard.push_back({.mode = CUDNN_POINTWISE_MUL, .steps_back = hard.size()});
      return hard;
    case Activation::hardsigmoid:
      return hard;
    case Activation::sigmoid:
      return {{CUDNN_POINTWISE_SIGMOID_FWD}};
    case Activation::tanh:
      return {{CUDNN_POINTWISE_TANH_FWD}};
    case Activation::gelutanh:
      return {{CUDNN_POINTWISE_GELU_APPROX_TANH_FWD}};
  }
  throw Unsupported("cuDNN has no such activation");
}

void extend_chain(Chain& chain, const Chain& more) { chain.insert(chain.end(), more.begin(), more.end()); }

}  // namespace

void require_chains(const Problem& problem) {
  if (problem.prologue.upsampled != std::array<bool, 3>{}) throw Unsupported("cuDNN fuses no upsampling");
  if (problem.epilogue.statistics != Per::none)
    throw Unsupported("cuDNN's statistics are sums of squares, which lose the variance far from zero");
}

std::vector<PointwiseOperation> prologue_chain(const Prologue& prologue) {
  Chain chain;
  if (prologue.affine != Per::none)
    chain = {{CUDNN_POINTWISE_MUL, Tensor::input_scale}, {CUDNN_POINTWISE_ADD, Tensor::input_shift}};
  extend_chain(chain, activation_chain(prologue.activation, prologue.slope));
  return chain;
}

/// The residual comes before the bias, which is the one order that cuDNN's precompiled fused engines recognise.
std::vector<PointwiseOperation> epilogue_chain(const Problem& problem) {
  const Epilogue& epilogue = problem.epilogue;
  PointwiseOperation residual{CUDNN_POINTWISE_ADD, Tensor::residual};
  if (scales_residual(problem)) residual.tensor_scale = Tensor::residual_scale;
  Chain chain;
  if (epilogue.tensor_scale) chain.push_back({CUDNN_POINTWISE_MUL, Tensor::tensor_scale});
  if (epilogue.scale) chain.push_back({CUDNN_POINTWISE_MUL, Tensor::scale});
  if (epilogue.residual && !epilogue.residual_last) chain.push_back(residual);
  if (epilogue.bias) chain.push_back({CUDNN_POINTWISE_ADD, Tensor::bias});
  extend_chain(chain, activation_chain(epilogue.activation, epilogue.slope));
  if (epilogue.residual_last) chain.push_back(residual);
  if (epilogue.output_scale) chain.push_back({CUDNN_POINTWISE_MUL, Tensor::output_scale});
  return chain;
}

}  // namespace convtune
