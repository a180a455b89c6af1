#include "cli/cache/models.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/device.hpp"
#include "core/error.hpp"
#include "formats/text/cell_text.hpp"

namespace convtune {

GpuModel model_of(const Environment& environment) { return {environment.gpu, environment.multiprocessors}; }

bool GpuModel::is_cpu() const { return name.starts_with("cpu: "); }

std::string to_text(const GpuModel& model) {
  return fmt::format("{} ({} {})", model.name, model.multiprocessors, model.is_cpu() ? "cores" : "SMs");
}

std::set<GpuModel> models_in(const Cache& cache) {
  std::set<GpuModel> models;
  for (const CacheKey& key : cache.contents().keys()) models.insert({key.gpu, key.multiprocessors});
  return models;
}

std::string describe_models(const std::set<GpuModel>& models) {
  std::vector<std::string> names;
  for (const GpuModel& model : models) names.push_back(to_text(model));
  return models.empty() ? "it is empty" : fmt::format("it has entries for {}", fmt::join(names, ", "));
}

std::set<GpuModel> models_named(const std::set<GpuModel>& models, const std::string& text) {
  std::set<GpuModel> named = models;
  std::erase_if(named, [&](const GpuModel& model) {
    return text.empty() || lower_case(to_text(model)).find(lower_case(text)) == std::string::npos;
  });
  if (named.empty()) {
    throw InputError(fmt::format("no GPU in the cache has '{}' in its name: {}", text, describe_models(models)));
  }
  return named;
}

GpuModel model_of_device(const std::string& device) {
  const Device found = query_device(parse_device(lower_case(device)));
  return {found.name, found.multiprocessors};
}

bool machine_has_gpu() {
  try {
    return gpu_count() > 0;
  } catch (const MachineError&) {
    return false;
  }
}

}  // namespace convtune
