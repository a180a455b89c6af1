#include "formats/importers/cudnn_fusion.hpp"

#include <algorithm>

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

bool fuse_logged_addend(const LoggedStruct& sum, const LoggedStruct& source, LoggedFusion& fusion) {
  const bool source_is_first = takes_logged(sum, "xDesc", source);
  const LoggedStruct addend = sum.member(source_is_first ? "bDesc" : "xDesc");
  if (addend.says("isVirtual", "true")) return false;
  // cuDNN's fixed pattern for bias and ReLU always has a residual, which a factor of 0 turns off.
  if (sum.real(source_is_first ? "alpha2" : "alpha1") == 0) return true;
  const LoggedSizes sizes = source.sizes("dimA");
  LoggedSizes per_channel(sizes.size(), 1);
  per_channel[1] = sizes[1];
  const bool follows_activation = fusion.epilogue.activation != Activation::none;
  if (!fusion.epilogue.bias && !follows_activation && addend.sizes("dimA") == per_channel) {
    fusion.epilogue.bias = true;
    return true;
  }
  if (fusion.epilogue.residual || addend.sizes("dimA") != sizes) return false;
  fusion.epilogue.residual = true;
  fusion.epilogue.residual_last = follows_activation;
  fusion.tensors.push_back(addend);
  return true;
}

bool fuse_logged(const LoggedStruct& operation, const LoggedStruct& source, LoggedFusion& fusion) {
  if (!operation.has("pwDesc") || operation.member("yDesc").sizes("dimA") != source.sizes("dimA")) return false;
  const LoggedStruct pointwise = operation.member("pwDesc");
  if (pointwise.says("mode", "CUDNN_POINTWISE_IDENTITY")) return true;
  if (pointwise.says("mode", "CUDNN_POINTWISE_ADD")) return fuse_logged_addend(operation, source, fusion);
  return fusion.epilogue.activation == Activation::none && fuse_logged_activation(pointwise, fusion.epilogue);
}

}  // namespace

std::optional<LoggedFusion> find_logged_fusion(LoggedStruct output, std::vector<LoggedStruct> others) {
  LoggedFusion fusion;
  while (!others.empty()) {
    if (!output.says("isVirtual", "true")) return std::nullopt;  // an epilogue stores nothing on its way
    const auto next = std::ranges::find_if(others, [&](const LoggedStruct& operation) {
      return takes_logged(operation, "xDesc", output) || takes_logged(operation, "bDesc", output);
    });
    if (next == others.end() || !fuse_logged(*next, output, fusion)) return std::nullopt;
    output = next->member("yDesc");
    others.erase(next);
  }
  fusion.tensors.push_back(output);
  return fusion;
}

}  // namespace convtune
