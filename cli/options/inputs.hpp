// The arguments that say which problems to work on, shared by every command that takes problems.
#pragma once

#include <vector>

#include "formats/inputs.hpp"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace convtune {

/// Adds INPUT..., the shape flags, --dtype, --layout, --pass, --batch and --size. `request` must outlive the parsing.
void add_input_options(CLI::App& command, InputRequest& request);

/// Reads the inputs and prints their notes to standard error. Throws InputError.
std::vector<Layer> load_layers(const InputRequest& request);

/// The same, as they would run in this environment: see with_permitted_type.
std::vector<Layer> load_permitted_layers(const InputRequest& request);

}  // namespace convtune
