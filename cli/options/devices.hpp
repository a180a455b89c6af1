// The arguments that say where and how to measure, shared by every command that does.
#pragma once

#include "cli/options/inputs.hpp"
#include "tuner/crew.hpp"

namespace convtune {

struct DeviceOptions {
  std::string device = "0";
  std::string providers;
  std::string effort = "normal";
  bool warm = false;
};

enum class DeviceCount { one, several };

/// `options` must outlive the parsing.
void add_device_options(CLI::App& command, DeviceOptions& options, DeviceCount count = DeviceCount::one);

struct OpenDevice {
  std::unique_ptr<Testbed> testbed;
  Environment environment;
  SearchOptions search;
};

/// Starts the worker. Throws InputError or MachineError.
OpenDevice open_device(const DeviceOptions& options, const std::function<bool()>& must_stop = {});

/// The devices that a value of --device names: one, a list, or `all`. Throws InputError or MachineError.
std::vector<std::string> list_devices(std::string_view text);

/// Starts a worker on each of `devices`, which stand in for `options.device`. Throws InputError or MachineError.
Crew open_crew(DeviceOptions options, std::span<const std::string> devices, const Deadline& deadline);

}  // namespace convtune
