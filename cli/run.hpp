// One run of `bench` or `tune` over a list of layers.
#pragma once

#include "cli/command.hpp"
#include "cli/device_options.hpp"

namespace convtune {

struct RunOptions {
  InputRequest input;
  DeviceOptions device;
  std::vector<std::string> configs;
  std::optional<std::string> csv;
  std::optional<std::string> cache;
  bool retune = false;
  bool list_all = false;
};

ExitStatus run_layers(const RunOptions& options);

}  // namespace convtune
