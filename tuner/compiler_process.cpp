#include "tuner/compiler_process.hpp"

#include "core/json.hpp"
#include "tuner/worker_process.hpp"

namespace convtune {

std::string compile_in_own_process(int capability, const std::string& source) {
  constexpr double patience_s = 600;  // it has the lowest priority
  thread_local std::unique_ptr<WorkerProcess> idle;
  // One that throws is gone, and is not put back.
  auto process = idle ? std::move(idle) : std::make_unique<WorkerProcess>(kThisProgram, std::string(kCompilerWorker));
  const Json answer = Json::parse(process->ask(to_line(Json::array({capability, source})), patience_s, nullptr));
  idle = std::move(process);
  if (answer.is_string()) throw Unsupported(answer.get<std::string>());
  const auto bytes = answer.get<std::vector<char>>();
  return {bytes.begin(), bytes.end()};
}

std::string answer_compilation(const std::string& request) {
  const auto [capability, source] = Json::parse(request).get<std::pair<int, std::string>>();
  try {
    const std::string cubin = run_nvrtc(capability, source, bench_sources());
    return to_line(std::vector<char>(cubin.begin(), cubin.end()));
  } catch (const Unsupported& error) {
    return to_line(error.what());
  }
}

}  // namespace convtune
