#include "cli/device_options.hpp"

#include <CLI/CLI.hpp>

#include "core/text.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {

void add_device_options(CLI::App& command, DeviceOptions& options) {
  const std::string group = "Measuring";
  command.add_option("--device", options.device, "A GPU's number, or cpu")
      ->type_name("DEVICE")
      ->capture_default_str()
      ->group(group);
  command
      .add_option("--providers", options.providers,
                  "Only these: cudnn-legacy, cudnn-graph, cudnn for both, or a kernel family (doctor lists them)")
      ->type_name("LIST")
      ->group(group);
  command.add_option("--effort", options.effort, "How deep to search: quick, normal or exhaustive")
      ->type_name("EFFORT")
      ->capture_default_str()
      ->group(group);
  command.add_flag("--warm", options.warm, "Measure with the operands in the L2, rather than flushed from it")
      ->group(group);
}

OpenDevice open_device(const DeviceOptions& options) {
  parse_device(options.device);
  const auto effort = parse_enum<Effort>("effort", options.effort);
  auto testbed = make_worker_testbed({.device = options.device});
  const Inventory inventory = testbed->inventory();
  const auto pieces = split(options.providers, ',');
  const std::vector<std::string> names(pieces.begin(), pieces.end());
  return {std::move(testbed),
          inventory.environment,
          {.providers = select_providers(inventory.providers, names),
           .effort = effort,
           .l2 = options.warm ? L2Mode::warm : L2Mode::cold}};
}

}  // namespace convtune
