#include "cli/cache/bundle.hpp"

#include <fmt/format.h>

#include "cli/cache/common.hpp"
#include "cli/messages.hpp"
#include "core/text.hpp"
#include "report/figures.hpp"
#include "runtime/bundle_export.hpp"

namespace convtune {
namespace {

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
                  printable(model.name)));
}

}  // namespace

std::string bundle_with_notes(const Cache& cache, std::optional<int> capability) {
  BundleExport exported;
  try {
    exported = export_bundle(
        cache.contents(),
        [&](const Environment& environment) { return device_to_compile_for(environment, capability); },
        default_kernel_cache_folder());
  } catch (const Unsupported& error) {
    throw MachineError(fmt::format("a kernel does not compile for this GPU: {}", printable(error.what())));
  }
  report_damage(cache);
  std::string bytes = bundle_bytes(exported.bundle);
  print_line("The bundle has {} and {}, in {}.", count_entries(exported.entries),
             count_of(exported.bundle.cubins.size(), "kernel"), format_bytes(static_cast<double>(bytes.size())));
  if (exported.stale_entries > 0) {
    print_line("warning: stale candidates in {} get no kernels, and will be passed over: tune again first",
               count_entries(exported.stale_entries));
  }
  return bytes;
}

}  // namespace convtune
