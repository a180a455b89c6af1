#include "formats/cudnn_fusion.hpp"

#include <algorithm>

namespace convtune {
namespace {

bool takes_logged(const LoggedStruct& operation, std::string_view port, const LoggedStruct& tensor) {
  return operation.has(port) && operation.member(port).says("uid", tensor.text("uid"));
}

std::optional<Activation> logged_activation(const LoggedStruct& pointwise) {
  if (pointwise.says("mode", "CUDNN_POINTWISE_SWISH_FWD")) return Activation::silu;
  if (pointwise.says("mode", "CUDNN_POINTWISE_GELU_FWD")) return Activation::gelu;
  if (!pointwise.says("mode", "CUDNN_POINTWISE_RELU_FWD")) return std::nullopt;
  const auto is_set = [&](std::string_view name) { return pointwise.has(name) && pointwise.real(name) != 0; };
  if (is_set("ReluLowerClip") || is_set("ReluLowerClipSlope")) return std::nullopt;
  // No clip is written as the largest float or double.
  if (!pointwise.has("ReluUpperClip") || pointwise.real("ReluUpperClip") > 1e38) return Activation::relu;
  return pointwise.real("ReluUpperClip") == 6 ? std::optional(Activation::relu6) : std::nullopt;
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
  if (!fusion.epilogue.bias && addend.sizes("dimA") == per_channel) {
    fusion.epilogue.bias = true;
    return true;
  }
  if (fusion.epilogue.residual || addend.sizes("dimA") != sizes) return false;
  fusion.epilogue.residual = true;
  fusion.tensors.push_back(addend);
  return true;
}

bool fuse_logged(const LoggedStruct& operation, const LoggedStruct& source, LoggedFusion& fusion) {
  if (!operation.has("pwDesc") || operation.member("yDesc").sizes("dimA") != source.sizes("dimA")) return false;
  const LoggedStruct pointwise = operation.member("pwDesc");
  if (pointwise.says("mode", "CUDNN_POINTWISE_IDENTITY")) return true;
  if (fusion.epilogue.activation != Activation::none) return false;
  if (pointwise.says("mode", "CUDNN_POINTWISE_ADD")) return fuse_logged_addend(operation, source, fusion);
  fusion.epilogue.activation = logged_activation(pointwise).value_or(Activation::none);
  return fusion.epilogue.activation != Activation::none;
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
