#pragma once

#include "providers/cudnn/operation_graph.hpp"

namespace convtune {

/// A problem as a cuDNN operation graph, and the questions that can be put to it. Methods throw Unsupported.
class Operation {
 public:
  /// With no handle, everything but `suggest` and `build_plan` still works.
  Operation(const Problem& problem, GraphForm form, cudnnHandle_t handle);

  std::int64_t engine_count() const;
  EngineTraits traits(std::int64_t engine) const;

  /// A heuristic's list, best first. Empty if that heuristic does not serve this operation.
  std::vector<EngineConfig> suggest(cudnnBackendHeurMode_t mode) const;

  /// The quick check. Most knob settings fail it.
  bool accepts(const EngineConfig& config) const;

  /// May compile for seconds.
  Descriptor build_plan(const EngineConfig& config) const;

 private:
  Descriptor build_engine(std::int64_t index) const;
  Descriptor build_config(const EngineConfig& config) const;

  GraphForm form_;
  cudnnHandle_t handle_;
  Descriptor graph_;
};

}  // namespace convtune
