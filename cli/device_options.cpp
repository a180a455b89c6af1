#include "cli/device_options.hpp"

#include <CLI/CLI.hpp>

#include "core/text.hpp"
#include "formats/cell_text.hpp"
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
                  "Only these: cudnn-legacy, cudnn-graph, cudnn for both, or a family of our kernels")
      ->type_name("LIST")
      ->join(',')
      ->group(group);
  command.add_option("--effort", options.effort, "How deep to search: quick, normal or exhaustive")
      ->type_name("EFFORT")
      ->capture_default_str()
      ->group(group);
  command.add_flag("--warm", options.warm, "Measure with the operands in the L2, rather than flushed from it")
      ->group(group);
}

OpenDevice open_device(const DeviceOptions& options) {
  const std::string device = lower_case(options.device);
  parse_device(device);
  const auto effort = parse_enum<Effort>("effort", lower_case(options.effort));
  auto testbed = make_worker_testbed({.device = device});
  const Inventory inventory = testbed->inventory();
  std::vector<std::string> names;
  for (const auto name : split(options.providers, ',')) names.push_back(lower_case(trim_spaces(name)));
  return {std::move(testbed),
          inventory.environment,
          {.providers = select_providers(inventory.providers, names),
           .effort = effort,
           .l2 = options.warm ? L2Mode::warm : L2Mode::cold}};
}

}  // namespace convtune
