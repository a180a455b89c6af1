#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include "cli/entry.hpp"
#include "core/cuda.hpp"
#include "core/error.hpp"
#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "kernels/blas.hpp"
#include "providers/cudnn/library.hpp"
#include "report/terminal/table.hpp"
#include "tuner/search.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {
namespace {

/// The file that the dynamic linker chose for a library, by the start of its name.
std::string loaded_path(std::string_view stem) {
  struct Query {
    std::string_view stem;
    std::string path = "not loaded";
  } query{stem};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* data) {
        auto& wanted = *static_cast<Query*>(data);
        if (!std::filesystem::path(library->dlpi_name).filename().string().starts_with(wanted.stem)) return 0;
        wanted.path = library->dlpi_name;
        return 1;
      },
      &query);
  return query.path;
}

std::string libraries_table() {
  int runtime = 0;
  int driver = 0;
  cudaRuntimeGetVersion(&runtime);
  cudaDriverGetVersion(&driver);
  const std::string driver_text =
      driver == 0 ? "missing" : fmt::format("{} (CUDA {})", driver_version(), cuda_release(driver));
  const std::vector<TableRow> rows{
      {"driver", driver_text, loaded_path("libcuda.so")},
      {"CUDA runtime", cuda_release(runtime == 0 ? CUDART_VERSION : runtime), loaded_path("libcudart.so")},
      {"NVRTC", nvrtc_version(), loaded_path("libnvrtc.so")},
      {"cuBLAS", cublas_version(), loaded_path("libcublas.so")},
      {"cuDNN", cudnn_version(), loaded_path("libcudnn.so")}};
  return format_table({{"library"}, {"version"}, {"file"}}, rows);
}

/// Libraries load their parts late, so only a real convolution shows that all are there. False if nothing works.
bool try_providers(const std::string& device) {
  const auto testbed = make_worker_testbed({.device = device});
  const Inventory inventory = testbed->inventory();
  if (!inventory.warning.empty()) print_output(wrap("Warning: " + inventory.warning, 2));
  const Layer layer{.problem = parse_problem("n2c32h8w8_k32r3s3_pad1").problem};
  const auto candidates =
      search(*testbed, layer, inventory.environment, {.providers = inventory.providers, .effort = Effort::quick})
          .candidates;
  std::vector<TableRow> rows;
  for (const auto& provider : inventory.providers) {
    std::string verdict;
    for (const auto& candidate : candidates) {
      if (candidate.provider != provider.name) continue;
      if (verdict.empty() || candidate.status == Status::ok)
        verdict = candidate.status == Status::ok ? "works" : candidate.reason;
    }
    rows.push_back({provider.name, verdict});
  }
  print_output(format_table({{"provider"}, {"on a small fp16 nhwc 3x3 layer", Align::left, 60}}, rows, 2));
  return find_role(candidates, Role::winner) != nullptr;
}

ExitStatus run_doctor() {
  const auto folder = default_kernel_cache_folder();
  print_output(fmt::format("convtune {}\n\n{}\nCompiled kernels are kept in: {}\n", version(), libraries_table(),
                           folder.empty() ? "nowhere (set CONVTUNE_KERNEL_CACHE)" : printable(folder.string())));
  const int count = gpu_count();
  bool is_usable = false;
  for (int index = 0; index < count; ++index) {
    const Device gpu = query_device(index);
    print_output(fmt::format("\nGPU {}: {}, compute capability {}.{}, {} multiprocessors, {} of memory, {} of L2\n",
                             index, gpu.name, gpu.capability / 10, gpu.capability % 10, gpu.multiprocessors,
                             format_bytes(static_cast<double>(gpu.memory_bytes)),
                             format_bytes(static_cast<double>(gpu.l2_bytes))));
    try {
      if (const auto gap = find_nvrtc_gap(gpu.capability)) throw MachineError(*gap);
      is_usable = try_providers(std::to_string(index)) || is_usable;
    } catch (const std::runtime_error& error) {
      print_output(wrap(error.what(), 2));
    }
  }
  if (!is_usable) throw MachineError("no usable GPU: no provider could run a convolution");
  return ExitStatus::done;
}

}  // namespace

void add_doctor_command(CLI::App& app, Action& action) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Show the GPUs, the driver, the libraries really loaded, and what is missing");
  command.footer(R"(It runs a small convolution with every provider, and exits with status 3 if no GPU is usable.

Examples:
  convtune doctor
  LD_LIBRARY_PATH=/opt/cudnn-9.19/lib convtune doctor)");
  command.callback([&action] { action = run_doctor; });
}

}  // namespace convtune
