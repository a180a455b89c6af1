#pragma once

#include <mutex>

#include "providers/providers.hpp"

namespace convtune {

using ProviderList = Providers (*)(const Device&, Compiler&);

/// False for a family of ours that calls cuBLAS: no lock on the host keeps two streams out of one handle's scratch
/// memory.
inline bool serves_many_streams(const ProviderInfo& provider) {
  return provider.vendor || !provider.versions.contains("cublas");
}

/// A device's providers, for any number of threads. A provider itself serves one thread. Each plan of our own kernels
/// gets a provider to itself, so it is compiled and launched without a lock. A cuDNN handle is too dear for that: its
/// provider is shared, and its plans are made and launched under one lock.
class ProviderPool {
 public:
  /// `bundled` must outlive this, and this its plans.
  ProviderPool(Device device, ProviderList list, const std::filesystem::path& kernel_folder, const Cubins& bundled,
               bool may_compile);

  /// The first call loads cuBLAS, for its version.
  const std::vector<ProviderInfo>& installed();
  const std::vector<ProviderInfo>& outlines() const { return outlines_; }
  Compiler& compiler() { return compiler_; }

  /// These throw as the provider does. It proposes its first estimates.
  std::vector<Proposal> propose(const ProviderInfo& provider, const Problem& problem);
  Caveats caveats(const ProviderInfo& provider, const Problem& problem, const std::string& config);
  std::unique_ptr<Plan> plan(const ProviderInfo& provider, const Problem& problem, const std::string& config);
  std::optional<double> scaling(const ProviderInfo& provider, const Problem& problem, const Problem& other,
                                const std::string& config);

  /// True only the first time that it is asked of a layer.
  bool is_first_at_another_size(const Problem& problem);

  struct Wanted {
    ProviderInfo provider;
    Problem problem;
    std::string config;
  };

  /// Compiles those kernels of ours side by side, and keeps them loaded for later plans. One that fails is left out.
  void load_kernels(std::span<const Wanted> all);

 private:
  std::size_t index_of(const ProviderInfo& provider) const;

  Device device_;
  ProviderList list_;
  Compiler compiler_;
  Providers shared_;
  std::vector<std::mutex> mutexes_;
  std::vector<ProviderInfo> outlines_;
  std::mutex installed_mutex_;
  std::vector<ProviderInfo> installed_;  ///< empty until asked for
  std::mutex resized_mutex_;
  std::set<Problem> resized_layers_;
};

}  // namespace convtune
