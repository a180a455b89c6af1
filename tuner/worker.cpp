#include "tuner/worker.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "tuner/compiler_process.hpp"
#include "tuner/protocol.hpp"
#include "tuner/worker_process.hpp"

namespace convtune {
namespace {

/// Calls a method with the arguments of a request.
template <class Result, class... Parameters>
Json call(Testbed& testbed, Result (Testbed::*method)(Parameters...), const Json& request) {
  const Json listed(request.begin() + 1, request.end());
  const auto arguments = std::tuple_cat(std::tie(testbed), listed.get<std::tuple<std::decay_t<Parameters>...>>());
  if constexpr (std::is_void_v<Result>) {
    std::apply(method, arguments);
    return nullptr;
  } else {
    return std::apply(method, arguments);
  }
}

Json dispatch(Testbed& testbed, const Json& request) {
  const auto& method = request.at(0).get_ref<const std::string&>();
  if (method == "inventory") return testbed.inventory();
  if (method == "anticipate") return call(testbed, &Testbed::anticipate, request);
  if (method == "load") return call(testbed, &Testbed::load, request);
  if (method == "propose") return call(testbed, &Testbed::propose, request);
  if (method == "refine") return call(testbed, &Testbed::refine, request);
  if (method == "prepare") return call(testbed, &Testbed::prepare, request);
  if (method == "plan") return call(testbed, &Testbed::plan, request);
  if (method == "scalings") return call(testbed, &Testbed::scalings, request);
  if (method == "probe_us") return call(testbed, &Testbed::probe_us, request);
  if (method == "sample_us") return call(testbed, &Testbed::sample_us, request);
  if (method == "burst_us") return call(testbed, &Testbed::burst_us, request);
  if (method == "verify") return call(testbed, &Testbed::verify, request);
  if (method == "disturbance") return testbed.disturbance();
  if (method == "is_repeatable") return call(testbed, &Testbed::is_repeatable, request);
  if (method == "host_us") return call(testbed, &Testbed::host_us, request);
  throw std::logic_error("unknown request " + method);
}

Json failure(ErrorKind kind, const std::exception& error) { return {{"error", kind}, {"message", error.what()}}; }

class Worker {
 public:
  Worker(std::string device, ProviderFactory make_providers)
      : device_(std::move(device)), make_providers_(std::move(make_providers)) {}

  Json answer(const std::string& request) {
    try {
      return answer_unless_faulty(request);
    } catch (const Hang& error) {
      return failure(ErrorKind::hang, error);
    } catch (const std::exception& error) {
      return failure(ErrorKind::fault, error);
    }
  }

 private:
  Json answer_unless_faulty(const std::string& request) {
    try {
      if (!testbed_) testbed_.emplace(query_device(parse_device(device_)), make_providers_, compile_in_own_process);
      return {{"result", dispatch(*testbed_, Json::parse(request))}};
    } catch (const Unsupported& error) {
      testbed_.value().check_health();  // a library may report a dead context as a refusal
      return failure(ErrorKind::unsupported, error);
    } catch (const OutOfMemory& error) {
      return failure(ErrorKind::out_of_memory, error);
    } catch (const MachineError& error) {
      return failure(ErrorKind::machine, error);
    }
  }

  std::string device_;
  ProviderFactory make_providers_;
  std::optional<LocalTestbed> testbed_;
};

}  // namespace

void serve_if_worker(int argc, char** argv, const ProviderFactory& make_providers) {
  if (argc != 3 || argv[1] != kWorkerArgument) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // even a hung worker goes with its parent
  const rlimit no_core_file{};       // a night's crashes would fill the disk, at gigabytes each
  setrlimit(RLIMIT_CORE, &no_core_file);
  Channel channel{FileDescriptor(kWorkerSocket)};
  Worker worker(argv[2], make_providers);
  for (auto request = channel.receive({}); !request.silence; request = channel.receive({})) {
    channel.send(argv[2] == kCompilerWorker ? answer_compilation(request.line) : to_line(worker.answer(request.line)));
  }
  _exit(0);  // nothing is left to save, and destructors would wait for compilations that nobody needs
}

}  // namespace convtune
