#pragma once

#include "kernels/family.hpp"

namespace convtune {

/// Large filters on few channels, with channels first or a single channel, on the FMA units.
std::unique_ptr<KernelFamily> make_plane_family(const Device& device, Compiler& compiler);

}  // namespace convtune
