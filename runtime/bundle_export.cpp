#include "runtime/bundle_export.hpp"

#include <fmt/format.h>

#include "cache/format.hpp"
#include "cache/models.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "providers/cudnn/legacy.hpp"
#include "runtime/plain_kernel.hpp"

namespace convtune {
namespace {

/// The kernels of one GPU model. They compile in the background as they are asked for.
class KernelCollector {
 public:
  KernelCollector(const Device& device, const std::filesystem::path& kernel_folder, ProviderList list)
      : capability_(device.capability),
        compiler_(device.capability, kernel_folder, {}, {.started = &sources_}),
        providers_(list(device, compiler_)),
        relaid_cudnn_(as_relaid_cudnn(make_cudnn_legacy_provider(), device, compiler_)) {
    for (const auto& provider : providers_) installed_.push_back(provider->info());
  }

  /// Returns whether all of the entry's usable candidates are fresh.
  bool add(const CacheEntry& entry) {
    bool is_all_fresh = true;
    for (const Measurement& candidate : entry.candidates) {
      if (!candidate.is_ok_finalist()) continue;
      if (is_fresh(entry, candidate, installed_)) {
        preparer_for(*provider_of(entry, candidate)).prepare(entry.problem, {&candidate.config, 1});
      } else {
        is_all_fresh = false;
      }
    }
    // The CPU device needs none, and NVRTC 13 knows no older GPU.
    if (capability_ >= 75) compiler_.start(plain_kernel_source(entry.problem), Need::soon);
    return is_all_fresh;
  }

  void finish(Cubins& cubins) {
    for (const std::string& source : sources_) {
      if (const std::string key = compiler_.key_of(source); !cubins.contains(key))
        cubins[key] = compiler_.compile(source);
    }
  }

 private:
  /// cuDNN's providers have the same detours, and only the detours have kernels of ours. The first of them, the legacy
  /// API, prepares nothing of its own, and so needs no GPU.
  Provider& preparer_for(const ProviderInfo& provider) {
    if (provider.name == kRelaidCudnn) return *relaid_cudnn_;
    const auto found = provider.vendor ? std::ranges::find_if(installed_, &ProviderInfo::vendor)
                                       : std::ranges::find(installed_, provider.name, &ProviderInfo::name);
    return *providers_.at(static_cast<std::size_t>(found - installed_.begin()));
  }

  int capability_;
  std::vector<std::string> sources_;
  Compiler compiler_;
  Providers providers_;
  std::unique_ptr<Provider> relaid_cudnn_;
  std::vector<ProviderInfo> installed_;
};

}  // namespace

std::optional<int> capability_of_model(std::string_view name) {
  static const std::map<std::string_view, int> by_word{
      {"T4", 75},   {"A100", 80}, {"A800", 80},  {"A30", 80},   {"A10", 86},   {"A10G", 86},
      {"A40", 86},  {"L4", 89},   {"L40", 89},   {"L40S", 89},  {"H100", 90},  {"H200", 90},
      {"H800", 90}, {"H20", 90},  {"GH200", 90}, {"B200", 100}, {"GB200", 100}};
  for (const std::string_view word : split(name, ' ')) {
    if (const auto known = by_word.find(word.substr(0, word.find('-'))); known != by_word.end()) return known->second;
  }
  return std::nullopt;
}

Device described_gpu(const Environment& environment, int capability) {
  const int major = capability / 10;
  const int shared_kib = major >= 9 && major <= 11              ? 227
                         : capability == 80 || capability == 87 ? 163
                         : major < 8                            ? 64
                                                                : 99;
  return {.gpu_index = 0,
          .name = environment.gpu,
          .capability = capability,
          .multiprocessors = environment.multiprocessors,
          .block_shared_bytes = shared_kib * 1024,
          .memory_bytes = std::numeric_limits<std::int64_t>::max()};
}

Device device_to_compile_for(const Environment& environment, std::optional<int> given_capability) {
  const GpuModel model = model_of(environment);
  if (model.is_cpu()) return {};
  for (int index = 0; machine_has_gpu() && index < gpu_count(); ++index) {
    if (Device gpu = query_device(index); GpuModel{gpu.name, gpu.multiprocessors} == model) return gpu;
  }
  if (const auto known = capability_of_model(model.name)) return described_gpu(environment, *known);
  if (given_capability) return described_gpu(environment, *given_capability);
  throw InputError(
      fmt::format("the compute capability of {} is not known: export on that GPU, or give it, as in --capability 89 "
                  "for 8.9",
                  model.name));
}

BundleExport export_bundle(const CacheContents& contents, const std::function<Device(const Environment&)>& device_of,
                           const std::filesystem::path& kernel_folder, ProviderList list) {
  BundleExport result{{.cache_text = header_line(contents.needed_version()) + '\n'}};
  std::map<std::pair<std::string, int>, KernelCollector> collectors;
  contents.for_each([&](const CacheEntry& entry, std::string_view line) {
    const std::pair model(entry.environment.gpu, entry.environment.multiprocessors);
    if (!collectors.contains(model)) collectors.try_emplace(model, device_of(entry.environment), kernel_folder, list);
    ++result.entries;
    if (!collectors.at(model).add(entry)) ++result.stale_entries;
    result.bundle.cache_text.append(line).push_back('\n');
  });
  for (auto& [model, collector] : collectors) collector.finish(result.bundle.cubins);
  return result;
}

}  // namespace convtune
