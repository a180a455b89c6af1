#include "formats/importers/cudnn_fusion.hpp"

#include <algorithm>
#include <utility>

namespace convtune {
namespace {

bool takes_logged(const LoggedStruct& operation, std::string_view port, const LoggedStruct& tensor) {
  return operation.has(port) && operation.member(port).says("uid", tensor.text("uid"));
}

constexpr std::pair<std::string_view, Activation> kLoggedActivations[] = {
    {"CUDNN_POINTWISE_SWISH_FWD", Activation::silu},
    {"CUDNN_POINTWISE_GELU_FWD", Activation::gelu},
    {"CUDNN_POINTWISE_GELU_APPROX_TANH_FWD", Activation::gelutanh},
    {"CUDNN_POINTWISE_SIGMOID_FWD", Activation::sigmoid},
    {"CUDNN_POINTWISE_TANH_FWD", Activation::tanh}};

bool fuse_logged_activation(const LoggedStruct& pointwise, Epilogue& epilogue) {
  for (const auto& [mode, activation] : kLoggedActivations) {
    if (pointwise.says("mode", mode)) epilogue.activation = activation;
  }
  if (!pointwise.says("mode", "CUDNN_POINTWISE_RELU_FWD")) return epilogue.activation != Activation::none;
  const auto setting = [&](std::string_view name, double usual) {
    return pointwise.has(name) ? pointwise.real(name) : usual;
  };
  if (setting("ReluLowerClip", 0) != 0) return false;
  epilogue.slope = setting("ReluLowerClipSlope", 0);
  constexpr double kNoClip = 1e38;  // written as the largest float or double
  const double upper_clip = setting("ReluUpperClip", kNoClip);
  epilogue.activation = upper_clip == 6       ? Activation::relu6
                        : epilogue.slope != 0 ? Activation::leakyrelu
                                              : Activation::relu;
  return (upper_clip == 6 || upper_clip >= kNoClip) && !find_defect(epilogue);
}

bool is_logged_scalar(const LoggedStruct& tensor) {
  return std::ranges::all_of(tensor.sizes("dimA"), [](std::int64_t size) { return size == 1; });
}

bool is_logged_per_channel(const LoggedStruct& tensor, const LoggedStruct& image) {
  const LoggedSizes sizes = image.sizes("dimA");
  LoggedSizes per_channel(sizes.size(), 1);
  per_channel[1] = sizes[1];
  return tensor.sizes("dimA") == per_channel;
}

bool is_logged_product(const LoggedStruct& operation) {
  return operation.has("pwDesc") && operation.member("pwDesc").says("mode", "CUDNN_POINTWISE_MUL");
}

/// If one of `others` makes `addend` of a tensor and one value, takes that one out and gives the tensor.
LoggedStruct before_logged_scale(const LoggedStruct& addend, std::vector<LoggedStruct>& others) {
  const auto product = std::ranges::find_if(others, [&](const LoggedStruct& operation) {
    return is_logged_product(operation) && takes_logged(operation, "yDesc", addend);
  });
  if (product == others.end()) return addend;
  LoggedStruct tensor = product->member("xDesc");
  LoggedStruct scale = product->member("bDesc");
  if (is_logged_scalar(tensor)) std::swap(tensor, scale);
  if (!is_logged_scalar(scale)) return addend;
  others.erase(product);
  return tensor;
}

/// Single values that follow each other make one scale, as the input's and the filter's do.
bool fuse_logged_scale(const LoggedStruct& product, const LoggedStruct& source, Epilogue& epilogue) {
  const LoggedStruct scale = product.member(takes_logged(product, "xDesc", source) ? "bDesc" : "xDesc");
  if (scale.says("isVirtual", "true")) return false;
  const bool is_first = !epilogue.bias && !epilogue.residual && epilogue.activation == Activation::none;
  if (is_logged_scalar(scale)) {
    (is_first ? epilogue.tensor_scale : epilogue.output_scale) = true;
    return true;
  }
  return is_first && is_logged_per_channel(scale, source) && !std::exchange(epilogue.scale, true);
}

bool fuse_logged_addend(const LoggedStruct& sum, const LoggedStruct& source, std::vector<LoggedStruct>& others,
                        bool has_scales, LoggedFusion& fusion) {
  const bool source_is_first = takes_logged(sum, "xDesc", source);
  LoggedStruct addend = sum.member(source_is_first ? "bDesc" : "xDesc");
  if (has_scales) addend = before_logged_scale(addend, others);
  if (addend.says("isVirtual", "true")) return false;
  // cuDNN's fixed pattern for bias and ReLU always has a residual, which a factor of 0 turns off.
  if (sum.real(source_is_first ? "alpha2" : "alpha1") == 0) return true;
  const bool follows_activation = fusion.epilogue.activation != Activation::none;
  if (!fusion.epilogue.bias && !follows_activation && is_logged_per_channel(addend, source)) {
    fusion.epilogue.bias = true;
    return true;
  }
  if (fusion.epilogue.residual || addend.sizes("dimA") != source.sizes("dimA")) return false;
  fusion.epilogue.residual = true;
  fusion.epilogue.residual_last = follows_activation;
  fusion.tensors.push_back(addend);
  return true;
}

bool fuse_logged(const LoggedStruct& operation, const LoggedStruct& source, std::vector<LoggedStruct>& others,
                 bool has_scales, LoggedFusion& fusion) {
  if (!operation.has("pwDesc") || operation.member("yDesc").sizes("dimA") != source.sizes("dimA")) return false;
  const LoggedStruct pointwise = operation.member("pwDesc");
  if (pointwise.says("mode", "CUDNN_POINTWISE_IDENTITY")) return true;
  if (is_logged_product(operation)) return has_scales && fuse_logged_scale(operation, source, fusion.epilogue);
  if (fusion.epilogue.output_scale) return false;
  if (pointwise.says("mode", "CUDNN_POINTWISE_ADD"))
    return fuse_logged_addend(operation, source, others, has_scales, fusion);
  return fusion.epilogue.activation == Activation::none && fuse_logged_activation(pointwise, fusion.epilogue);
}

}  // namespace

std::optional<LoggedFusion> find_logged_fusion(LoggedStruct output, std::vector<LoggedStruct> others, bool has_scales) {
  LoggedFusion fusion;
  while (!others.empty()) {
    if (!output.says("isVirtual", "true")) return std::nullopt;  // an epilogue stores nothing on its way
    const auto next = std::ranges::find_if(others, [&](const LoggedStruct& operation) {
      return takes_logged(operation, "xDesc", output) || takes_logged(operation, "bDesc", output);
    });
    if (next == others.end()) return std::nullopt;
    const LoggedStruct operation = *next;
    others.erase(next);
    if (!fuse_logged(operation, output, others, has_scales, fusion)) return std::nullopt;
    output = operation.member("yDesc");
  }
  fusion.tensors.push_back(output);
  return fusion;
}

}  // namespace convtune
