// Prologues and epilogues, as people write them in a cell, a key or a flag.
#pragma once

#include <string_view>

#include "core/steps.hpp"

namespace convtune {

/// Beyond the canonical text, both take any letter case, spaces, and the frameworks' spellings: `LeakyReLU(0.1)`,
/// `hard_swish`, `swish`. An empty text has no steps. Both throw InputError.
Prologue read_prologue(std::string_view text);
Epilogue read_epilogue(std::string_view text);

}  // namespace convtune
