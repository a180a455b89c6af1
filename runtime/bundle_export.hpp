// Compiling a cache's kernels for a bundle. It needs no GPU.
#pragma once

#include "runtime/bundle.hpp"
#include "runtime/provider_pool.hpp"

namespace convtune {

/// 90 for "NVIDIA H100 80GB HBM3". A cache does not record it. Nothing for a name that is not known here.
std::optional<int> capability_of_model(std::string_view name);

/// As much of the GPU that an entry was tuned on as its kernels depend on.
Device described_gpu(const Environment& environment, int capability);

/// The GPU itself, if it is in this machine. `given_capability` is for a model that is neither here nor known by name,
/// and without it such a model is an InputError.
Device device_to_compile_for(const Environment& environment, std::optional<int> given_capability);

struct BundleExport {
  Bundle bundle;
  std::size_t entries = 0;
  std::size_t stale_entries = 0;  ///< with some candidate that this build cannot use
};

/// The cache, with every kernel that a plan may need for a fresh, verified candidate of it, under any options. Throws
/// Unsupported if one does not compile.
BundleExport export_bundle(const CacheContents& contents, const std::function<Device(const Environment&)>& device_of,
                           const std::filesystem::path& kernel_folder, ProviderList list = make_providers);

}  // namespace convtune
