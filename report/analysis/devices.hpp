// Which results may be added up.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/measurement.hpp"

namespace convtune {

using LayerRefs = std::vector<const LayerResult*>;

/// The layers of one device in one L2 mode, tuned for one objective.
struct DeviceResults {
  std::string title;  ///< the device's name, and whatever else tells it from the others
  LayerRefs layers;   ///< never empty
};

bool is_same_device(const LayerResult& a, const LayerResult& b);

/// In the order of their first layers. The groups point into `results`.
std::vector<DeviceResults> split_by_device(std::span<const LayerResult> results);

/// Of layers with one name, problem and device, the last takes the place of the first. Returns how many went.
std::size_t drop_repeats(std::vector<LayerResult>& results);

/// `cuDNN 9.19.0, driver 580.1, convtune 0.1.0`, with every version that occurs.
std::string versions_text(const LayerRefs& layers);

}  // namespace convtune
