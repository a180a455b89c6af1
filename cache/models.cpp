#include "cache/models.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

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

}  // namespace convtune
