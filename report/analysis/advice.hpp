// What to do next. Every piece rests on measurements in the results, and says nothing of what was not measured.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/devices.hpp"

namespace convtune {

struct Advice {
  enum class Kind { warning, gain, note };

  Kind kind = Kind::note;
  std::string title;
  std::string text;
  std::vector<std::size_t> layers;   ///< the indices of those that it is about, the weightiest first
  std::vector<std::string> details;  ///< a line for each case, where the title sums up several
};

/// Warnings first, then gains, then notes.
std::vector<Advice> advise(const LayerRefs& layers);

/// The other layout, the fastest type and each 8-bit one, where the same layers were measured in both.
std::vector<Advice> advise_on_formats(const LayerRefs& layers);

/// The few steepest steps between neighbouring sizes: a larger size that is faster, or far slower than its work
/// explains.
std::vector<Advice> advise_on_cliffs(const LayerRefs& layers);

}  // namespace convtune
