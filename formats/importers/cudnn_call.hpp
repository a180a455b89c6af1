// One call in cuDNN's API log, and the convolutions that it runs.
#pragma once

#include <string_view>

#include "formats/importers/imported.hpp"
#include "formats/importers/logged_struct.hpp"

namespace convtune {

/// Whether a call of this cuDNN function may run a convolution.
bool may_convolve(std::string_view function);

/// Adds the convolutions of the call that starts at `line`. Throws InputError, with the file and a line.
void add_logged_call(std::string_view function, std::size_t line, LoggedFields fields, ImportedLayers& layers);

}  // namespace convtune
