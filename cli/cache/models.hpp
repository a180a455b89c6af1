// Saying which GPU models a cache command is about, on a machine that may have none of them.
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

/// Those whose text contains `text`, in any letter case. Throws InputError, naming the models, if there is none.
std::set<GpuModel> models_named(const std::set<GpuModel>& models, const std::string& text);

/// Of this machine's device, as --device names it. Throws InputError or MachineError.
GpuModel model_of_device(const std::string& device);

bool machine_has_gpu();

}  // namespace convtune
