#pragma once

#include <map>
#include <set>
#include <string>

#include "report/analysis/devices.hpp"

namespace convtune {

/// Short labels for layers that are listed without their problems. With --batch or --size, or in a sweep, one name
/// stands for several problems.
class LayerLabels {
 public:
  LayerLabels() = default;
  explicit LayerLabels(const LayerRefs& layers);

  void add(const Layer& layer);

  /// label_of, and the parts of its problem's text that some namesake lacks: `conv1 n8c3h64w64 yof128`.
  std::string of(const Layer& layer) const;

 private:
  std::map<std::string, std::set<std::string, std::less<>>> shared_parts_;  ///< by name
};

}  // namespace convtune
