#pragma once

#include <string>

#include "report/analysis/devices.hpp"

namespace convtune {

inline constexpr std::size_t kPageCandidateBudget = 200'000;

/// The layers and their candidates as JSON that is safe inside a script element; assets/data.js reads it. Beyond
/// `budget` candidates, each layer keeps its finalists, cuDNN's choices and its failures, and of the rest the fastest.
std::string layer_data_json(const LayerRefs& layers, std::size_t budget = kPageCandidateBudget);

}  // namespace convtune
