// From what the user named on the command line to the list of layers to work on.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "core/problem.hpp"

namespace convtune {

/// The arguments as typed. A list is comma-separated, and empty if it was not given.
struct InputRequest {
  std::vector<std::string> inputs;           ///< files, `-`, built-in suites and problems' texts
  std::map<std::string, std::string> shape;  ///< shape flags by column name: {"c": "64:512:x2", "pad_h": "0,1"}
  std::string dtypes;                        ///< this and the next two fill what an input leaves open
  std::string layouts;
  std::string passes;
  std::string batches;  ///< overrides n
  std::string sizes;    ///< of each input's largest image
};

struct Inputs {
  std::vector<Layer> layers;       ///< valid, distinct, named, in the order given, and at least one
  std::vector<std::string> notes;  ///< for standard error: what was skipped, merged or ignored
};

/// The other kinds of file that an input may be, as a list in words.
std::string kinds_besides_csv();

/// Throws InputError.
Inputs read_inputs(const InputRequest& request);

/// with_permitted_type for each. Layers that become the same are merged.
std::vector<Layer> with_permitted_types(std::span<const Layer> asked);

}  // namespace convtune
