#include "formats/importers/cudnn_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "formats/importers/cudnn_fusion.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {
namespace {

/// What the two APIs call a pass and its tensors.
struct LoggedPass {
  Pass pass;
  std::string_view function;
  std::string_view operation;
  std::array<std::string_view, 3> tensors;  ///< x, w and y
};

constexpr std::string_view kFusedFunction = "cudnnConvolutionBiasActivationForward";
constexpr auto kLoggedPasses = std::to_array<LoggedPass>({
    {Pass::fwd, "cudnnConvolutionForward", "_CONVOLUTION_FORWARD_", {"xDesc", "wDesc", "yDesc"}},
    {Pass::fwd, kFusedFunction, "_CONVOLUTION_FORWARD_", {"xDesc", "wDesc", "yDesc"}},
    {Pass::dgrad, "cudnnConvolutionBackwardData", "_CONVOLUTION_BACKWARD_DATA_", {"dxDesc", "wDesc", "dyDesc"}},
    {Pass::wgrad, "cudnnConvolutionBackwardFilter", "_CONVOLUTION_BACKWARD_FILTER_", {"xDesc", "dwDesc", "dyDesc"}},
});

/// Whether the tensor is packed in `layout`. The stride of a dimension of 1 says nothing. Its sizes must be valid.
bool is_logged_as(const LoggedStruct& tensor, Layout layout) {
  const LoggedSizes sizes = tensor.sizes("dimA");
  LoggedSizes order(sizes.size());  // from the innermost dimension out
  std::iota(order.rbegin(), order.rend(), 0);
  if (tensor.has("format")) {
    if (tensor.says("format", layout == Layout::nhwc ? "CUDNN_TENSOR_NHWC" : "CUDNN_TENSOR_NCHW")) return true;
    return sizes[1] == 1 || std::all_of(sizes.begin() + 2, sizes.end(), [](std::int64_t size) { return size == 1; });
  }
  if (layout == Layout::nhwc) std::rotate(order.begin(), order.end() - 2, order.end() - 1);
  const LoggedSizes strides = tensor.sizes("strideA", sizes.size());
  std::int64_t packed = 1;
  for (const std::int64_t dimension : order) {
    const auto i = static_cast<std::size_t>(dimension);
    if (sizes[i] != 1 && strides[i] != packed) return false;
    packed *= sizes[i];
  }
  return true;
}

Layout logged_layout(std::span<const LoggedStruct> tensors) {
  for (const Layout layout : {Layout::nhwc, Layout::nchw}) {
    if (std::ranges::all_of(tensors, [&](const auto& tensor) { return is_logged_as(tensor, layout); })) return layout;
  }
  const bool packed = std::ranges::all_of(tensors, [](const LoggedStruct& tensor) {
    return is_logged_as(tensor, Layout::nhwc) || is_logged_as(tensor, Layout::nchw);
  });
  throw Indescribable(packed ? "mixed layouts" : "strided tensors");
}

std::string_view logged_type(const LoggedStruct& tensor) {
  return tensor.text(tensor.has("type") ? "type" : "dataType");
}

std::optional<DataType> find_logged_dtype(std::string_view name) {
  static const std::map<std::string_view, DataType> types{
      {"CUDNN_DATA_HALF", DataType::fp16},    {"CUDNN_DATA_BFLOAT16", DataType::bf16},
      {"CUDNN_DATA_FLOAT", DataType::fp32},   {"CUDNN_DATA_DOUBLE", DataType::fp64},
      {"CUDNN_DATA_FP8_E4M3", DataType::fp8}, {"CUDNN_DATA_INT8", DataType::int8}};
  return types.contains(name) ? std::optional(types.at(name)) : std::nullopt;
}

DataType logged_dtype(std::string_view name) {
  if (const auto type = find_logged_dtype(name)) return *type;
  throw Indescribable("the data type " + excerpt(name));
}

bool is_logged_in_eight_bits(const LoggedStruct& tensor) {
  const auto type = find_logged_dtype(logged_type(tensor));
  return type && has_eight_bits(*type);
}

std::string_view shared_logged_type(std::span<const LoggedStruct> tensors) {
  const std::string_view name = logged_type(tensors.front());
  if (std::ranges::any_of(tensors, [&](const LoggedStruct& tensor) { return logged_type(tensor) != name; }))
    throw Indescribable("mixed data types");
  return name;
}

/// Channels in blocks of 4 or 32. The legacy API says so in the type or the format, and the graph API in a count.
bool is_logged_as_vectors(const LoggedStruct& tensor) {
  const std::string_view type = logged_type(tensor);
  return type.ends_with("x4") || type.ends_with("x32") || tensor.says("format", "CUDNN_TENSOR_NCHW_VECT_C") ||
         (tensor.has("vectCount") && !tensor.says("vectCount", "1"));
}

/// cuDNN logs a call before it checks it, so sizes that do not fit together are no fault of the log.
Problem logged_geometry(std::span<const LoggedStruct> tensors, const LoggedStruct& convolution) {
  const LoggedSizes x = tensors[0].sizes("dimA");
  if (x.size() < 3 || x.size() > 5) throw Indescribable(fmt::format("tensors of {} dimensions", x.size()));
  const LoggedSizes w = tensors[1].sizes("dimA", x.size());
  const std::size_t rank = x.size() - 2;
  const bool symmetric = convolution.has("padA");
  const LoggedSizes pads = convolution.sizes(symmetric ? "padA" : "lowerPadA", rank);
  const LoggedSizes end_pads = convolution.sizes(symmetric ? "padA" : "upperPadA", rank);
  const LoggedSizes strides = convolution.sizes("strideA", rank);
  const LoggedSizes dilations = convolution.sizes("dilationA", rank);
  if (w[1] < 1 || x[1] % w[1] != 0) throw Indescribable("a filter that does not fit the input's channels");

  Problem problem{.n = x[0], .c = x[1], .k = w[0], .groups = x[1] / w[1]};
  const std::array all_axes{&problem.d, &problem.h, &problem.w};
  const auto axes = std::span(all_axes).last(rank);
  for (std::size_t i = 0; i < rank; ++i) {
    if (pads[i] < 0 || end_pads[i] < 0) throw Indescribable("negative padding");
    *axes[i] = {x[i + 2], w[i + 2], pads[i], end_pads[i], strides[i], dilations[i]};
  }
  if (const auto defect = find_defect(problem)) throw Indescribable("an impossible shape: " + *defect);
  LoggedSizes y{problem.n, problem.k};
  for (const Axis* axis : axes) y.push_back(axis->output());
  if (y != tensors[2].sizes("dimA")) throw Indescribable("an output whose size does not follow from the input's");
  return problem;
}

std::vector<LoggedStruct> logged_tensors(const LoggedStruct& operation, const LoggedPass& pass) {
  return {operation.member(pass.tensors[0]), operation.member(pass.tensors[1]), operation.member(pass.tensors[2])};
}

/// All but its type, layout and epilogue.
Problem logged_problem(const LoggedStruct& operation, const LoggedPass& pass) {
  const auto tensors = logged_tensors(operation, pass);
  if (std::ranges::any_of(tensors, is_logged_as_vectors)) throw Indescribable("vectorised tensors");
  const LoggedStruct convolution = operation.member("convDesc");
  Problem problem = logged_geometry(tensors, convolution);
  const bool one_tap = problem.depth() == problem.group_c();
  if (convolution.text("mode") != "CUDNN_CROSS_CORRELATION" && !one_tap) throw Indescribable("a flipped filter");
  problem.pass = pass.pass;
  return problem;
}

/// `tensors` opens with x and w.
void add_with_storage(Problem problem, std::vector<LoggedStruct> tensors, bool may_use_tf32, ImportedLayers& layers) {
  // A virtual tensor, between two fused operations, is never stored: its type and strides mean nothing.
  const auto is_virtual = [](const LoggedStruct& tensor) { return tensor.says("isVirtual", "true"); };
  const auto factors = static_cast<std::size_t>(2 - std::count_if(tensors.begin(), tensors.begin() + 2, is_virtual));
  std::erase_if(tensors, is_virtual);
  if (tensors.empty()) throw Indescribable("tensors that are all virtual");
  const bool has_own_output =
      problem.pass == Pass::fwd && factors > 0 && factors < tensors.size() && is_logged_in_eight_bits(tensors.front());
  const std::span all(tensors);
  problem.dtype = logged_dtype(shared_logged_type(has_own_output ? all.first(factors) : all));
  if (problem.dtype == DataType::fp32 && may_use_tf32) problem.dtype = DataType::tf32;
  problem.layout = logged_layout(tensors);
  if (has_own_output) {
    const std::string_view name = shared_logged_type(all.subspan(factors));
    const bool is_int32 = name == "CUDNN_DATA_INT32";
    problem.output_dtype = is_int32 ? DataType::fp32 : logged_dtype(name);
    if (is_int32) layers.remark(kInt32OutputRemark);
  }
  layers.add({.stated = {in_canonical_form(problem), true, true, true}});
}

Epilogue logged_epilogue(const LoggedStruct& call) {
  const std::string_view mode = call.member("activationDesc").text("mode");
  const bool relu = mode == "CUDNN_ACTIVATION_RELU";
  if (!relu && mode != "CUDNN_ACTIVATION_IDENTITY") throw Indescribable("the activation " + excerpt(mode));
  return {.bias = true, .residual = call.real("alpha2") != 0, .activation = relu ? Activation::relu : Activation::none};
}

void add_legacy_call(const LoggedPass& pass, LoggedFields fields, ImportedLayers& layers) {
  const LoggedStruct call(pass.function, fields);
  Problem problem = logged_problem(call, pass);
  if (pass.function == kFusedFunction) problem.epilogue = logged_epilogue(call);
  if (pass.pass == Pass::fwd && is_logged_in_eight_bits(call.member("xDesc"))) {
    const std::string_view factor = pass.function == kFusedFunction ? "alpha1" : "alpha";
    problem.epilogue.tensor_scale = call.has(factor) && call.real(factor) != 1;
  }
  add_with_storage(problem, logged_tensors(call, pass), !call.member("convDesc").says("mathType", "CUDNN_FMA_MATH"),
                   layers);
}

bool is_logged_reduction(const LoggedStruct& operation) {
  return operation.type().starts_with("CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR");
}

void add_graph_convolution(const LoggedStruct& operation, const LoggedPass& pass, std::vector<LoggedStruct> others,
                           bool may_use_tf32, ImportedLayers& layers) {
  Problem problem = logged_problem(operation, pass);
  auto tensors = logged_tensors(operation, pass);
  const LoggedStruct& output = tensors[pass.pass == Pass::fwd ? 2 : 0];
  const bool has_scales = pass.pass == Pass::fwd && is_logged_in_eight_bits(tensors[1]);
  // An fp8 graph often takes its output's largest magnitude too, for the next call's scale.
  const bool reduces = has_scales && std::erase_if(others, is_logged_reduction) > 0;
  const auto fusion = pass.pass != Pass::wgrad ? find_logged_fusion(output, others, has_scales) : std::nullopt;
  if (fusion) {
    problem.epilogue = fusion->epilogue;
    tensors.insert(tensors.end(), fusion->tensors.begin(), fusion->tensors.end());
  }
  add_with_storage(problem, std::move(tensors), may_use_tf32, layers);
  if (reduces) layers.remark("left out a reduction of an 8-bit layer's output");
  if (!fusion && !others.empty()) layers.remark("took only the convolution of a fused graph that is no epilogue");
}

void add_graph_call(std::size_t line, LoggedFields fields, ImportedLayers& layers) {
  std::vector<LoggedStruct> operations;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i].type.starts_with("CUDNN_BACKEND_OPERATION_")) continue;
    operations.push_back(LoggedStruct::under(fields.subspan(i)));
  }
  // The graph API has no switch for TF32: a program allows it by choosing an engine that uses tensor cores.
  const bool tensor_cores = std::ranges::any_of(fields, [](const LoggedField& field) {
    return field.name == "CUDNN_NUMERICAL_NOTE_TENSOR_CORE" && field.value == "true";
  });
  if (operations.empty()) layers.read_at(line, [] { throw Indescribable("a graph that the log does not describe"); });
  for (std::size_t i = 0; i < operations.size(); ++i) {
    const auto* pass = std::ranges::find_if(kLoggedPasses, [&](const LoggedPass& known) {
      return operations[i].type().find(known.operation) != std::string_view::npos;
    });
    if (pass == kLoggedPasses.end()) continue;
    auto others = operations;
    others.erase(others.begin() + static_cast<std::ptrdiff_t>(i));
    layers.read_at(line, [&] { add_graph_convolution(operations[i], *pass, others, tensor_cores, layers); });
  }
}

}  // namespace

bool may_convolve(std::string_view function) {
  return function == "cudnnBackendExecute" ||
         std::ranges::find(kLoggedPasses, function, &LoggedPass::function) != kLoggedPasses.end();
}

void add_logged_call(std::string_view function, std::size_t line, LoggedFields fields, ImportedLayers& layers) {
  if (!fields.empty() && fields.front().name == "status") return;  // a call is logged again when it returns
  if (const auto* pass = std::ranges::find(kLoggedPasses, function, &LoggedPass::function);
      pass != kLoggedPasses.end()) {
    layers.read_at(line, [&] { add_legacy_call(*pass, fields, layers); });
  } else {
    add_graph_call(line, fields, layers);
  }
}

}  // namespace convtune
