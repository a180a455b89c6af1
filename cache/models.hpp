// The GPU models that a cache has entries for.
#pragma once

#include <set>
#include <string>

#include "cache/cache.hpp"

namespace convtune {

/// The part of a key that names the device.
struct GpuModel {
  std::string name;
  int multiprocessors = 0;

  bool is_cpu() const;

  auto operator<=>(const GpuModel&) const = default;
};

GpuModel model_of(const Environment& environment);

/// `NVIDIA H100 (132 SMs)`.
std::string to_text(const GpuModel& model);

std::set<GpuModel> models_in(const Cache& cache);

/// `it has entries for A, B`, or `it is empty`.
std::string describe_models(const std::set<GpuModel>& models);

}  // namespace convtune
