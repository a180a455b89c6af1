// Plain host providers. They let the whole pipeline run with no GPU, and make no claim to speed.
#pragma once

#include "core/provider.hpp"

namespace convtune {

/// `cpu-direct`: the definition, loop for loop.
std::unique_ptr<Provider> make_cpu_direct_provider();

/// `cpu-im2col`: unrolls a block of pixels into the workspace, and multiplies it by the filter.
std::unique_ptr<Provider> make_cpu_im2col_provider();

}  // namespace convtune
