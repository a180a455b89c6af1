// The arguments that say where and how to measure, shared by every command that does.
#pragma once

#include "cli/input_options.hpp"
#include "tuner/search.hpp"

namespace convtune {

struct DeviceOptions {
  std::string device = "0";
  std::string providers;
  std::string effort = "normal";
  bool warm = false;
};

/// `options` must outlive the parsing.
void add_device_options(CLI::App& command, DeviceOptions& options);

struct OpenDevice {
  std::unique_ptr<Testbed> testbed;
  Environment environment;
  SearchOptions search;
};

/// Starts the worker. Throws InputError or MachineError.
OpenDevice open_device(const DeviceOptions& options);

}  // namespace convtune
