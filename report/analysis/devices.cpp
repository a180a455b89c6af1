#include "report/analysis/devices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

namespace convtune {
namespace {

auto device_identity(const LayerResult& result) {
  return std::tuple(result.environment.gpu, result.environment.multiprocessors, result.l2, result.objective);
}

std::string device_title(const LayerResult& result, const std::vector<DeviceResults>& devices) {
  const Environment& own = result.environment;
  std::string title = own.gpu.empty() ? "Unnamed device" : own.gpu;
  // Partitions of a card differ only in their multiprocessors.
  const bool has_namesake = std::ranges::any_of(devices, [&](const DeviceResults& device) {
    const Environment& other = device.layers.front()->environment;
    return other.gpu == own.gpu && other.multiprocessors != own.multiprocessors;
  });
  if (has_namesake) title += fmt::format(", {} SMs", own.multiprocessors);
  if (result.l2 == L2Mode::warm) title += ", warm L2";
  return result.objective == Objective::eager ? title + ", launched eagerly" : title;
}

}  // namespace

bool is_same_device(const LayerResult& a, const LayerResult& b) { return device_identity(a) == device_identity(b); }

std::vector<DeviceResults> split_by_device(std::span<const LayerResult> results) {
  std::vector<DeviceResults> devices;
  for (const LayerResult& result : results) {
    const auto known = std::ranges::find_if(
        devices, [&](const DeviceResults& device) { return is_same_device(*device.layers.front(), result); });
    (known != devices.end() ? *known : devices.emplace_back()).layers.push_back(&result);
  }
  for (DeviceResults& device : devices) device.title = device_title(*device.layers.front(), devices);
  return devices;
}

std::size_t drop_repeats(std::vector<LayerResult>& results) {
  std::map<std::tuple<Problem, std::string, decltype(device_identity({}))>, std::size_t> places;
  std::vector<LayerResult> kept;
  for (LayerResult& result : results) {
    const auto [place, is_new] =
        places.try_emplace({result.layer.problem, result.layer.name, device_identity(result)}, kept.size());
    (is_new ? kept.emplace_back() : kept[place->second]) = std::move(result);
  }
  results.swap(kept);
  return kept.size() - results.size();
}

std::string versions_text(const LayerRefs& layers) {
  std::vector<std::string> parts;
  for (const auto& [name, member] : {std::pair("cuDNN", &Environment::cudnn), std::pair("driver", &Environment::driver),
                                     std::pair("convtune", &Environment::convtune)}) {
    std::set<std::string> versions;
    for (const LayerResult* result : layers) versions.insert(result->environment.*member);
    versions.erase("");
    if (!versions.empty()) parts.push_back(fmt::format("{} {}", name, fmt::join(versions, " and ")));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace convtune
