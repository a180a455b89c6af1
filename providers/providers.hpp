// The list of all providers.
#pragma once

#include "kernels/family.hpp"

namespace convtune {

using Providers = std::vector<std::unique_ptr<Provider>>;

/// Every family of our own kernels. Those that do not suit the device say so when asked for candidates.
std::vector<std::unique_ptr<KernelFamily>> make_families(const Device& device, Compiler& compiler);

/// The families, each with its detours.
Providers make_own_providers(const Device& device, Compiler& compiler);

/// One of cuDNN's providers as kRelaidCudnn.
std::unique_ptr<Provider> as_relaid_cudnn(std::unique_ptr<Provider> cudnn, const Device& device, Compiler& compiler);

/// All that run on this kind of device, in the order to try them. Nothing touches the GPU until it is first used.
Providers make_providers(const Device& device, Compiler& compiler);

}  // namespace convtune
