#pragma once

#include <functional>
#include <string>

namespace convtune {

/// Says in words what would spoil a sample now; empty if nothing would, or if that cannot be told. It may block.
using TroubleProbe = std::function<std::string()>;

/// The name by which NVML knows a GPU: its numbers ignore CUDA_VISIBLE_DEVICES. Empty if CUDA does not say.
std::string gpu_uuid(int gpu_index);

/// A probe for throttling and for other processes on a GPU that this process is using. Null if NVML is missing or does
/// not know the GPU. It may block.
TroubleProbe open_nvml_probe(const std::string& uuid, const std::string& library = "libnvidia-ml.so.1");

}  // namespace convtune
