#include "providers/cudnn/operation.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace convtune {
namespace {

constexpr std::size_t kMaxKnobs = 64;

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

}  // namespace convtune
