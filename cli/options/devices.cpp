#include "cli/options/devices.hpp"

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/messages.hpp"
#include "cli/options/search.hpp"
#include "core/text.hpp"
#include "formats/text/cell_text.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {

void add_device_options(CLI::App& command, DeviceOptions& options, DeviceCount count) {
  const std::string group = "Measuring";
  command
      .add_option(
          "--device", options.device,
          count == DeviceCount::one ? "A GPU's number, or cpu" : "A GPU's number, several such as 0,1, all, or cpu")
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

OpenDevice open_device(const DeviceOptions& options, const std::function<bool()>& must_stop) {
  const std::string device = lower_case(options.device);
  parse_device(device);
  const auto effort = parse_enum<Effort>("effort", lower_case(options.effort));
  auto testbed = make_worker_testbed({.device = device, .must_stop = must_stop});
  const Inventory inventory = testbed->inventory();
  if (!inventory.warning.empty()) print_line("warning: {}", inventory.warning);
  return {std::move(testbed),
          inventory.environment,
          {.providers = read_providers(options.providers, inventory.providers),
           .effort = effort,
           .l2 = options.warm ? L2Mode::warm : L2Mode::cold}};
}

std::vector<std::string> list_devices(std::string_view text) {
  std::vector<std::string> devices;
  if (lower_case(text) == "all") {
    for (int index = 0, count = gpu_count(); index < count; ++index) devices.push_back(std::to_string(index));
    return devices;
  }
  std::set<int> gpus;
  for (const auto part : split(text, ',')) {
    const auto gpu = parse_device(devices.emplace_back(lower_case(trim_spaces(part))));
    if (gpu && !gpus.insert(*gpu).second)
      throw InputError(fmt::format("--device names GPU {} twice: two workers would spoil each other's times", *gpu));
  }
  if (devices.empty()) throw InputError("--device is empty: use cpu, all, or a GPU's number, such as 0");
  return devices;
}

Crew open_crew(DeviceOptions options, std::span<const std::string> devices, const Deadline& deadline) {
  Crew crew;
  for (const std::string& device : devices) {
    options.device = device;
    OpenDevice opened = open_device(options, [&deadline] { return deadline.is_overdue(); });
    const Environment& own = opened.environment;
    if (!crew.testbeds.empty() && own != crew.environment) {
      throw InputError(fmt::format(
          "device {} ({}, {} multiprocessors) is unlike device {} ({}, {}), and a choice holds for one model: run once "
          "for each, with its numbers in --device",
          device, own.gpu, own.multiprocessors, devices.front(), crew.environment.gpu,
          crew.environment.multiprocessors));
    }
    crew.testbeds.push_back(std::move(opened.testbed));
    crew.environment = own;
    crew.search = std::move(opened.search);
  }
  return crew;
}

}  // namespace convtune
