// One run of `bench` or `tune` over a list of layers.
#pragma once

#include "cli/command.hpp"
#include "cli/options/devices.hpp"
#include "cli/options/search.hpp"

namespace convtune {

struct RunOptions {
  InputRequest input;
  DeviceOptions device;
  bool names_device = false;  ///< or else a rank takes the GPU of its own number
  SearchFlags search;
  std::optional<std::string> shard;
  std::vector<std::string> configs;
  std::optional<std::string> sustained;
  std::optional<std::string> csv;
  std::optional<std::string> html;
  std::optional<std::string> cache;
  bool retune = false;
  bool list_all = false;
};

ExitStatus run_layers(const RunOptions& asked);

}  // namespace convtune
