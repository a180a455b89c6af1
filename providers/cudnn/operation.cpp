#include "providers/cudnn/operation.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "kernels/blas.hpp"

namespace convtune {
namespace {

using Sizes = std::vector<std::int64_t>;

constexpr std::int64_t kIdX = 1;
constexpr std::int64_t kIdW = 2;
constexpr std::int64_t kIdY = 3;
constexpr std::size_t kMaxKnobs = 64;

Descriptor strided_tensor(std::int64_t id, DataType type, const Sizes& sizes, const Sizes& strides) {
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, storage_type(type))
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{kGraphAlignmentBytes})
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .finalize();
}

Descriptor convolution_operation(const Problem& problem) {
  const auto tensor = [&](std::int64_t id, std::int64_t n, std::int64_t c, std::int64_t h, std::int64_t w) {
    const Sizes strides =
        problem.layout == Layout::nhwc ? Sizes{h * w * c, 1, w * c, c} : Sizes{c * h * w, h * w, w, 1};
    return strided_tensor(id, problem.dtype, {n, c, h, w}, strides);
  };
  const auto both = [&](std::int64_t Axis::* field) { return Sizes{problem.h.*field, problem.w.*field}; };
  const Descriptor x = tensor(kIdX, problem.n, problem.c, problem.h.size, problem.w.size);
  const Descriptor w = tensor(kIdW, problem.k, problem.group_c(), problem.h.taps, problem.w.taps);
  const Descriptor y = tensor(kIdY, problem.n, problem.k, problem.p(), problem.q());
  const Descriptor convolution =
      Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type(problem.dtype))
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{2})
          .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, both(&Axis::pad))
          .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, both(&Axis::pad_end))
          .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, both(&Axis::dilation))
          .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, both(&Axis::stride))
          .finalize();
  const auto factor_type = problem.dtype == DataType::fp64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
  return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, w)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, y)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, convolution)
      .set_array(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, factor_type, 1, scale_factor(problem.dtype, 1))
      .set_array(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, factor_type, 1, scale_factor(problem.dtype, 0))
      .finalize();
}

/// Channels last is x times the transposed filter; channels first is the filter times each image.
Descriptor matmul_operation(const Problem& problem) {
  if (!is_matmul(problem)) throw Unsupported("only a 1x1 layer with one group, stride 1 and no padding is a matmul");
  const auto row_major = [&](std::int64_t id, std::int64_t batch, std::int64_t rows, std::int64_t columns) {
    return strided_tensor(id, problem.dtype, {batch, rows, columns}, {rows * columns, columns, 1});
  };
  const bool last = problem.layout == Layout::nhwc;
  const auto positions = problem.p() * problem.q();
  const Descriptor a =
      last ? row_major(kIdX, 1, problem.pixels(), problem.c) : row_major(kIdW, 1, problem.k, problem.c);
  const Descriptor b =
      last ? strided_tensor(kIdW, problem.dtype, {1, problem.c, problem.k}, {problem.c * problem.k, 1, problem.c})
           : row_major(kIdX, problem.n, problem.c, positions);
  const Descriptor c =
      last ? row_major(kIdY, 1, problem.pixels(), problem.k) : row_major(kIdY, problem.n, problem.k, positions);
  const Descriptor matmul = Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                                .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type(problem.dtype))
                                .finalize();
  return Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
      .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
      .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c)
      .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, matmul)
      .finalize();
}

Descriptor operation_graph(const Problem& problem, GraphForm form, cudnnHandle_t handle) {
  const Descriptor operation = form == GraphForm::matmul ? matmul_operation(problem) : convolution_operation(problem);
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation);
  if (handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.finalize();
}

std::int64_t read_number(const Descriptor& descriptor, Descriptor::Attribute attribute) {
  return descriptor.read<std::int64_t>(attribute, CUDNN_TYPE_INT64);
}

EngineConfig read_engine_config(const Descriptor& descriptor, GraphForm form) {
  const auto engine = descriptor.read_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  EngineConfig config{{form, read_number(engine.at(0), CUDNN_ATTR_ENGINE_GLOBAL_INDEX)}};
  for (const auto& choice : descriptor.read_descriptors(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                                        CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, kMaxKnobs)) {
    config.knobs[choice.read<int>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE)] =
        read_number(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
  }
  return config;
}

}  // namespace

bool is_matmul(const Problem& problem) { return problem.is_pointwise() && problem.groups == 1; }

Operation::Operation(const Problem& problem, GraphForm form, cudnnHandle_t handle)
    : form_(form), handle_(handle), graph_(operation_graph(problem, form, handle)) {}

std::int64_t Operation::engine_count() const {
  return read_number(graph_, CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT);
}

Descriptor Operation::build_engine(std::int64_t index) const {
  return Descriptor(CUDNN_BACKEND_ENGINE_DESCRIPTOR)
      .set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph_)
      .set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, index)
      .finalize();
}

EngineTraits Operation::traits(std::int64_t engine) const {
  const Descriptor built = build_engine(engine);
  EngineTraits traits{built.read_enums(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE),
                      built.read_enums(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE)};
  for (const auto& knob :
       built.read_descriptors(CUDNN_ATTR_ENGINE_KNOB_INFO, CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR, kMaxKnobs)) {
    const KnobRange range{knob.read<int>(CUDNN_ATTR_KNOB_INFO_TYPE, CUDNN_TYPE_KNOB_TYPE),
                          read_number(knob, CUDNN_ATTR_KNOB_INFO_MINIMUM_VALUE),
                          read_number(knob, CUDNN_ATTR_KNOB_INFO_MAXIMUM_VALUE),
                          std::max<std::int64_t>(read_number(knob, CUDNN_ATTR_KNOB_INFO_STRIDE), 1)};
    if (range.least <= range.most) traits.knobs.push_back(range);
  }
  return traits;
}

std::vector<EngineConfig> Operation::suggest(cudnnBackendHeurMode_t mode) const {
  std::vector<Descriptor> results;
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph_)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  try {
    heuristic = heuristic.finalize();
    const auto count = heuristic.read_array(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr);
    if (count > 0)
      results = heuristic.read_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count);
  } catch (const Unsupported&) {
    return {};
  }
  std::vector<EngineConfig> configs;
  for (const auto& result : results) configs.push_back(read_engine_config(result, form_));
  return configs;
}

Descriptor Operation::build_config(const EngineConfig& config) const {
  const Descriptor engine = build_engine(config.engine.index);
  std::vector<Descriptor> choices;
  for (const auto& [type, value] : config.knobs) {
    choices.push_back(Descriptor(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR)
                          .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, type)
                          .set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, value)
                          .finalize());
  }
  Descriptor built(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  built.set(CUDNN_ATTR_ENGINECFG_ENGINE, engine);
  if (!choices.empty()) built.set(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, choices);
  return built.finalize();
}

bool Operation::accepts(const EngineConfig& config) const {
  try {
    build_config(config);
    return true;
  } catch (const Unsupported&) {
    return false;
  }
}

Descriptor Operation::build_plan(const EngineConfig& config) const {
  const Descriptor built = build_config(config);
  return Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
      .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle_)
      .set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, built)
      .finalize();
}

Descriptor bind_operands(const Operands& operands) {
  constexpr std::array ids{kIdX, kIdW, kIdY};
  const std::array<const void*, 3> pointers{operands.x, operands.w, operands.y};
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers.size(), pointers.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize();
}

}  // namespace convtune
