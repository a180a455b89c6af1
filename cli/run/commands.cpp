#include "cache/cache.hpp"
#include "cli/run/run.hpp"

namespace convtune {
namespace {

std::shared_ptr<RunOptions> add_run_options(CLI::App& command, Action& action) {
  auto options = std::make_shared<RunOptions>();
  add_input_options(command, options->input);
  add_device_options(command, options->device, DeviceCount::several);
  add_search_flags(command, options->search);
  add_optional_text(command, "--shard", options->shard,
                    "Do only part I of N, counting from 0, into files of its own; auto asks Slurm or MPI")
      ->type_name("I/N");
  add_optional_text(command, "--csv", options->csv, "Write every candidate's measurement here")->type_name("FILE");
  add_optional_text(command, "--html", options->html, "Write the report here at the end, as one page")
      ->type_name("FILE");
  command.add_flag("--all", options->list_all, "List every candidate in the rankings, not only the finalists");
  command.callback([options, &command, &action] {
    options->names_device = command.count("--device") > 0;
    action = [options] { return run_layers(*options); };
  });
  return options;
}

}  // namespace

void add_bench_command(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("bench", "Measure every candidate and rank them. Touches no cache");
  const auto options = add_run_options(command, action);
  command
      .add_option("--config", options->configs, "Measure only this configuration of the one provider; may be repeated")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  add_optional_text(command, "--sustained", options->sustained,
                    "Also time the winner, our best and cuDNN's under continuous load for this long each, such as 2s")
      ->type_name("TIME")
      ->group("Measuring");
  command.footer(R"(Examples:
  convtune bench n32c64h56w56_k64r3s3_pad1 --all
  convtune bench --n 1,32 --c 64:512:x2 --h 28 --k c --r 3 --pad 1 --dtype fp16,tf32 --csv sweep.csv
  convtune bench resnet50 --providers cudnn-legacy --config 'algo=winograd math=fma' --dtype fp32 --layout nchw
  convtune bench lenet --device cpu)");
}

void add_tune_command(CLI::App& app, Action& action) {
  CLI::App& command = *app.add_subcommand("tune", "Search, select and write the cache. Skips what it already holds");
  const auto options = add_run_options(command, action);
  options->cache = kDefaultCacheName;
  command.add_option("--cache", *options->cache, "The selection cache to read and extend")
      ->type_name("FILE")
      ->capture_default_str();
  command.add_flag("--retune", options->retune, "Measure again what the cache already holds");
  command.footer(R"(Examples:
  convtune tune resnet50 --csv results.csv --html report.html
  convtune tune layers.csv --batch 1,8,32 --dtype bf16 --cache model.jsonl
  convtune tune resnet50 --device all --time-budget 10m --max-workspace 256MiB --deterministic
  convtune tune layers.csv --shard 0/4 --csv results.csv
  convtune tune lenet --device cpu)");
}

}  // namespace convtune
