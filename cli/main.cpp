#include "cli/entry.hpp"

#include "providers/providers.hpp"
#include "tuner/worker.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): CLI11 throws here only for a mistake of ours
  using namespace convtune;
  serve_if_worker(argc, argv, make_providers);

  CLI::App app("Finds the fastest correct way to run each convolution on a GPU.", "convtune");
  app.set_version_flag("--version", "convtune " + std::string(version()));
  app.require_subcommand(1);
  app.footer(R"(Examples:
  convtune tune resnet50 --csv results.csv
  convtune bench n32c64h56w56_k64r3s3_pad1
  convtune report results.csv --html report.html
  convtune tune --help

Exit status: 0 done; 1 a problem has no valid candidate, or a check failed; 2 bad usage or input;
3 the machine lacks something.)");
  Action action;
  for (const auto add : {CONVTUNE_COMMANDS}) add(app, action);
  return parse_and_run(app, argc, argv, action);
}
