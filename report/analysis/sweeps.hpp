// Finds the sweeps in results. A file does not say what was swept, so it is read from the problems.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "report/analysis/devices.hpp"

namespace convtune {

/// One or more fields that move together, such as `c` and `k`.
struct SweptAxis {
  enum class Kind { size, setting, category };

  std::string_view title;     ///< `channels`
  std::string_view symbols;   ///< `c=k`: the CSV's columns, joined by `=`
  Kind kind = Kind::size;     ///< only a size can be padded up, and a category has no order
  bool same_padding = false;  ///< the padding follows the filter's reach

  std::int64_t value_in(const Problem& problem) const;
  std::string value_text(std::int64_t value) const;
  /// `channels (c=k)`.
  std::string label() const;
};

/// Layers that differ along one axis only, by rising value. `layers` are indices of what was searched.
struct SweepLine {
  const SweptAxis* axis = nullptr;
  std::vector<std::size_t> layers;
};

/// Layers that differ along two axes only, and fill most of their grid. `columns` has no more values than `rows`.
struct SweepGrid {
  const SweptAxis* columns = nullptr;
  const SweptAxis* rows = nullptr;
  std::vector<std::size_t> layers;
};

/// Every line of two or more solved layers, sweep or not.
std::vector<SweepLine> find_neighbours(const LayerRefs& layers);

/// The lines of three or more. A model's layers line up by chance, so it takes four that have different names.
std::vector<SweepLine> find_sweep_lines(const LayerRefs& layers);

std::vector<SweepGrid> find_sweep_grids(const LayerRefs& layers);

/// The values that `axis` takes on these of `layers`, rising.
std::vector<std::int64_t> values_along(const SweptAxis& axis, const LayerRefs& layers,
                                       const std::vector<std::size_t>& chosen);

/// The fields that these layers share, less those at their defaults: `n=16 h=28 w=28 r=3 s=3 fp16 nhwc`.
std::string shared_fields_text(const LayerRefs& layers, const std::vector<std::size_t>& chosen);

}  // namespace convtune
