#pragma once

#include "core/provider.hpp"

namespace convtune {

/// `cudnn-legacy`: the eight forward algorithms with each math type, and the choices of Get_v7 and Find.
std::unique_ptr<Provider> make_cudnn_legacy_provider();

}  // namespace convtune
