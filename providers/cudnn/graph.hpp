#pragma once

#include "core/provider.hpp"

namespace convtune {

/// `cudnn-graph`: all that heuristics A, B and fallback list, the engines that they omit, and a climb through the knobs
/// of the fastest engines. A pointwise layer is also tried as a matmul.
std::unique_ptr<Provider> make_cudnn_graph_provider(int gpu_index);

}  // namespace convtune
