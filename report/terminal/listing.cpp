#include "report/terminal/listing.hpp"

#include <map>
#include <set>

#include "core/problem_text.hpp"
#include "report/figures.hpp"
#include "report/terminal/table.hpp"

namespace convtune {

std::string format_listing(std::span<const LayerResult> results) {
  // Two devices of one name, such as partitions of a card, differ only in their multiprocessors.
  std::map<std::string, std::set<int>> sizes;
  for (const LayerResult& result : results) sizes[result.environment.gpu].insert(result.environment.multiprocessors);

  std::vector<TableRow> rows;
  for (const LayerResult& result : results) {
    const Measurement* winner = winner_of(result);
    const Measurement* cudnn = timed_role(result, Role::cudnn_best);
    const Environment& environment = result.environment;
    const std::string problem = to_text(result.layer.problem);
    rows.push_back({result.layer.name == problem ? "" : result.layer.name, problem, environment.gpu,
                    sizes[environment.gpu].size() > 1 ? std::to_string(environment.multiprocessors) : "",
                    result.l2 == L2Mode::warm ? "warm" : "", winner ? winner->provider : "none valid",
                    winner ? format_time(winner->time_us()) : "",
                    winner && cudnn ? format_ratio(cudnn->time_us() / winner->time_us()) : ""});
  }
  // The problem is never shortened: it is the key, and can be pasted into a command.
  return format_table({{"name", Align::left, 20},
                       {"problem"},
                       {"GPU", Align::left, 24},
                       {"SMs", Align::right},
                       {"L2"},
                       {"winner"},
                       {"time", Align::right},
                       {"vs cuDNN", Align::right}},
                      rows);
}

}  // namespace convtune
