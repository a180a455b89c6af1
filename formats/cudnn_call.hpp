// One call in cuDNN's API log, and the convolutions that it runs.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/imported.hpp"

namespace convtune {

/// A line such as `i!     dimA: type=int; val=[4,3,64,48];`. The deeper lines after it are its members.
struct LoggedField {
  std::size_t line = 0;
  std::size_t indent = 0;
  std::string name;
  std::string type;
  std::string value;  ///< without the number that follows an enum's name
};

/// Whether a call of this cuDNN function may run a convolution.
bool may_convolve(std::string_view function);

/// Adds the convolutions of the call that starts at `line`. Throws InputError, with the file and a line.
void add_logged_call(std::string_view function, std::size_t line, std::span<const LoggedField> fields,
                     ImportedLayers& layers);

}  // namespace convtune
