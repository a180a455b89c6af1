#include "tuner/worker_testbed.hpp"

#include <algorithm>

#include "tuner/protocol.hpp"

namespace convtune {
namespace {

class WorkerTestbed : public Testbed {
 public:
  explicit WorkerTestbed(WorkerOptions options) : options_(std::move(options)) {}

  Inventory inventory() override {
    try {
      return ask(0, {"inventory"});
    } catch (const DeviceFault& error) {
      throw MachineError(std::string("cannot reach the device: ") + error.what());
    }
  }

  void anticipate(const std::string& provider, const Problem& problem, Effort effort) override {
    ask(0, {"anticipate", provider, problem, effort});
  }

  LoadedProblem load(const Problem& problem, L2Mode l2) override {
    loaded_.reset();
    slowest_run_s_ = slowest_run_s(problem, options_.device != "cpu");
    const Json request{"load", problem, l2};
    LoadedProblem loaded = ask(1, request);
    loaded_ = request;
    return loaded;
  }

  std::vector<Proposal> propose(const std::string& provider, Effort effort) override {
    return ask(0, {"propose", provider, effort});
  }

  std::vector<Proposal> refine(const std::string& provider, Effort effort, const Feedback& feedback) override {
    return ask(16, {"refine", provider, effort, feedback});
  }

  void prepare(const std::string& provider, const std::vector<std::string>& configs) override {
    ask(0, {"prepare", provider, configs});
  }

  PlanInfo plan(const CandidateId& candidate) override { return ask(0, {"plan", candidate}); }

  double probe_us(const CandidateId& candidate, double give_up_us) override {
    return ask(2, {"probe_us", candidate, std::min(give_up_us, 1e18)});  // JSON has no infinity
  }

  std::vector<double> sample_us(const CandidateId& candidate, int launches, int count) override {
    return ask(launches * count, {"sample_us", candidate, launches, count});
  }

  Verdict verify(const CandidateId& candidate) override { return ask(4, {"verify", candidate}); }

  double host_us(const CandidateId& candidate, int calls) override { return ask(calls, {"host_us", candidate, calls}); }

 private:
  /// `runs` is how many convolutions the request may take.
  Json ask(int runs, const Json& request) {
    if (!worker_) {
      worker_.emplace(options_.program, options_.device);
      if (loaded_) exchange(1, *loaded_);
    }
    return exchange(runs, request);
  }

  Json exchange(int runs, const Json& request) {
    try {
      Json answer = Json::parse(worker_->ask(to_line(request), options_.patience_s + runs * slowest_run_s_));
      if (answer.contains("error")) rethrow(answer.at("error"), answer.at("message"));
      return std::move(answer.at("result"));
    } catch (const DeviceFault&) {
      worker_.reset();
      throw;
    }
  }

  [[noreturn]] static void rethrow(ErrorKind kind, const std::string& message) {
    if (kind == ErrorKind::unsupported) throw Unsupported(message);
    if (kind == ErrorKind::out_of_memory) throw OutOfMemory(message);
    if (kind == ErrorKind::machine) throw MachineError(message);
    if (kind == ErrorKind::hang) throw Hang(message);
    throw DeviceFault(message);
  }

  WorkerOptions options_;
  std::optional<WorkerProcess> worker_;
  std::optional<Json> loaded_;  ///< the request that a new worker must be given first
  double slowest_run_s_ = 0;
};

}  // namespace

std::unique_ptr<Testbed> make_worker_testbed(WorkerOptions options) {
  return std::make_unique<WorkerTestbed>(std::move(options));
}

}  // namespace convtune
