#include "formats/cudnn_call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "core/text.hpp"
#include "formats/cell_text.hpp"

namespace convtune {
namespace {

using LoggedFields = std::span<const LoggedField>;
using LoggedSizes = std::vector<std::int64_t>;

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

/// The members of one field, or the arguments of a call.
class LoggedStruct {
 public:
  LoggedStruct(std::string_view name, LoggedFields fields) : name_(name), fields_(fields) {}

  /// The members of the first of `fields`.
  static LoggedStruct under(LoggedFields fields) {
    std::size_t end = 1;
    while (end < fields.size() && fields[end].indent > fields[0].indent) ++end;
    return {fields[0].name, fields.subspan(1, end - 1)};
  }

  bool has(std::string_view name) const { return !from(name).empty(); }
  bool says(std::string_view name, std::string_view value) const { return has(name) && text(name) == value; }
  LoggedStruct member(std::string_view name) const { return under(require(name)); }
  std::string_view text(std::string_view name) const { return require(name).front().value; }

  LoggedSizes sizes(std::string_view name, std::size_t count = 0) const {
    const std::string_view list = text(name);
    const auto fail = [&](std::string_view wanted) {
      return InputError(fmt::format("{} of {} at line {} is {}, not {}", name, name_, require(name).front().line,
                                    excerpt(list), wanted));
    };
    if (!list.starts_with('[') || !list.ends_with(']')) throw fail("a list");
    LoggedSizes values;
    for (const auto item : split(list.substr(1, list.size() - 2), ',')) {
      const auto value = to_integer(trim_spaces(item));
      if (!value) throw fail("a list of whole numbers");
      values.push_back(*value);
    }
    if (count != 0 && values.size() != count) throw fail(fmt::format("a list of {}", count));
    return values;
  }

 private:
  LoggedFields from(std::string_view name) const {
    const auto found = std::ranges::find_if(
        fields_, [&](const LoggedField& field) { return field.indent == fields_[0].indent && field.name == name; });
    return {found, fields_.end()};
  }

  LoggedFields require(std::string_view name) const {
    if (!has(name)) throw InputError(fmt::format("{} lacks {}", name_, name));
    return from(name);
  }

  std::string_view name_;
  LoggedFields fields_;
};

/// Whether the tensor is packed in `layout`. The stride of a dimension of 1 says nothing. Its sizes must be valid.
bool is_logged_as(const LoggedStruct& tensor, Layout layout) {
  const LoggedSizes sizes = tensor.sizes("dimA");
  LoggedSizes order(sizes.size());  // from the innermost dimension out
  std::iota(order.rbegin(), order.rend(), 0);
  if (tensor.has("format")) {
    if (tensor.says("format", layout == Layout::nhwc ? "CUDNN_TENSOR_NHWC" : "CUDNN_TENSOR_NCHW")) return true;
    const bool either_way =
        sizes[1] == 1 || std::all_of(sizes.begin() + 2, sizes.end(), [](std::int64_t size) { return size == 1; });
    return either_way && !tensor.says("format", "CUDNN_TENSOR_NCHW_VECT_C");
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

DataType logged_dtype(std::span<const LoggedStruct> tensors, bool may_use_tf32) {
  const auto type_of = [](const LoggedStruct& tensor) { return tensor.text(tensor.has("type") ? "type" : "dataType"); };
  const std::string_view name = type_of(tensors.front());
  const std::map<std::string_view, DataType> types{{"CUDNN_DATA_HALF", DataType::fp16},
                                                   {"CUDNN_DATA_BFLOAT16", DataType::bf16},
                                                   {"CUDNN_DATA_FLOAT", may_use_tf32 ? DataType::tf32 : DataType::fp32},
                                                   {"CUDNN_DATA_DOUBLE", DataType::fp64}};
  if (!types.contains(name)) throw Indescribable("the data type " + excerpt(name));
  if (std::ranges::any_of(tensors, [&](const LoggedStruct& tensor) { return type_of(tensor) != name; })) {
    throw Indescribable("mixed data types");
  }
  return types.at(name);
}

/// cuDNN logs a call before it checks it, so sizes that do not fit together are no fault of the log.
Problem logged_geometry(const std::array<LoggedStruct, 3>& tensors, const LoggedStruct& convolution) {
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

Problem logged_problem(const LoggedStruct& operation, const LoggedPass& pass, bool may_use_tf32) {
  const std::array tensors{operation.member(pass.tensors[0]), operation.member(pass.tensors[1]),
                           operation.member(pass.tensors[2])};
  const LoggedStruct convolution = operation.member("convDesc");
  Problem problem = logged_geometry(tensors, convolution);
  const bool one_tap = problem.depth() == problem.group_c();
  if (convolution.text("mode") != "CUDNN_CROSS_CORRELATION" && !one_tap) throw Indescribable("a flipped filter");
  // A virtual tensor, between two fused operations, is never stored: its type and strides mean nothing.
  std::vector<LoggedStruct> stored;
  std::ranges::copy_if(tensors, std::back_inserter(stored),
                       [](const LoggedStruct& tensor) { return !tensor.says("isVirtual", "true"); });
  if (stored.empty()) throw Indescribable("tensors that are all virtual");
  problem.dtype = logged_dtype(stored, may_use_tf32);
  problem.layout = logged_layout(stored);
  problem.pass = pass.pass;
  return problem;
}

Epilogue logged_epilogue(const LoggedStruct& call) {
  const std::string_view mode = call.member("activationDesc").text("mode");
  const bool relu = mode == "CUDNN_ACTIVATION_RELU";
  if (!relu && mode != "CUDNN_ACTIVATION_IDENTITY") throw Indescribable("the activation " + excerpt(mode));
  return {.bias = true,
          .residual = read_real("alpha2", call.text("alpha2"), false) != 0,
          .activation = relu ? Activation::relu : Activation::none};
}

void add_legacy_call(const LoggedPass& pass, LoggedFields fields, ImportedLayers& layers) {
  const LoggedStruct call(pass.function, fields);
  Problem problem = logged_problem(call, pass, !call.member("convDesc").says("mathType", "CUDNN_FMA_MATH"));
  if (pass.function == kFusedFunction) problem.epilogue = logged_epilogue(call);
  layers.add({.stated = {problem, true, true, true}});
}

bool is_logged_operation(const LoggedField& field) { return field.type.starts_with("CUDNN_BACKEND_OPERATION_"); }

void add_graph_call(std::size_t line, LoggedFields fields, ImportedLayers& layers) {
  const auto operations = std::ranges::count_if(fields, is_logged_operation);
  // The graph API has no switch for TF32: a program allows it by choosing an engine that uses tensor cores.
  const bool tensor_cores = std::ranges::any_of(fields, [](const LoggedField& field) {
    return field.name == "CUDNN_NUMERICAL_NOTE_TENSOR_CORE" && field.value == "true";
  });
  if (operations == 0) layers.read_at(line, [] { throw Indescribable("a graph that the log does not describe"); });
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const auto* pass = std::ranges::find_if(kLoggedPasses, [&](const LoggedPass& known) {
      return is_logged_operation(fields[i]) && fields[i].type.find(known.operation) != std::string::npos;
    });
    if (pass == kLoggedPasses.end()) continue;
    layers.read_at(line, [&] {
      const Problem problem = logged_problem(LoggedStruct::under(fields.subspan(i)), *pass, tensor_cores);
      layers.add({.stated = {problem, true, true, true}});
      if (operations > 1) layers.remark("took the convolution of a fused graph without its other operations");
    });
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
