#include "tuner/worker_testbed.hpp"

#include <algorithm>
#include <deque>

#include "tuner/protocol.hpp"

namespace convtune {
namespace {

constexpr std::size_t kRememberedRequests = 48;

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
    start_in_background({"anticipate", provider, problem, effort});
  }

  LoadedProblem load(const Problem& problem, L2Mode l2) override {
    loaded_.reset();
    std::erase_if(background_, [](const Json& request) { return request.at(0) == "prepare"; });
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
    start_in_background({"prepare", provider, configs});
  }

  PlanInfo plan(const CandidateId& candidate) override { return ask(0, {"plan", candidate}); }

  std::vector<double> scalings(const CandidateId& candidate, const std::vector<Problem>& others) override {
    return ask(0, {"scalings", candidate, others});
  }

  double probe_us(const CandidateId& candidate, double give_up_us) override {
    return ask(2, {"probe_us", candidate, std::min(give_up_us, 1e18)});  // JSON has no infinity
  }

  std::vector<double> sample_us(const CandidateId& candidate, int launches, int count) override {
    return ask(launches * count, {"sample_us", candidate, launches, count});
  }

  double burst_us(const CandidateId& candidate, int launches, int replays) override {
    return ask(launches * replays, {"burst_us", candidate, launches, replays});
  }

  std::string disturbance() override { return worker_ ? ask(0, {"disturbance"}) : ""; }

  bool is_repeatable(const CandidateId& candidate, int runs) override {
    return ask(runs, {"is_repeatable", candidate, runs});
  }

  Verdict verify(const CandidateId& candidate) override { return ask(4, {"verify", candidate}); }

  double host_us(const CandidateId& candidate, int calls) override { return ask(calls, {"host_us", candidate, calls}); }

 private:
  /// `runs` is how many convolutions the request may take.
  Json ask(int runs, const Json& request) {
    try {
      if (!worker_) restart();
      return exchange(runs, request);
    } catch (const WorkerDied&) {
      // It may have been killed from outside, or by a compilation in the background. A guilty request does it again.
      background_.clear();
      restart();
      return exchange(runs, request);
    }
  }

  void restart() {
    worker_.emplace(options_.program, options_.device);
    try {
      if (loaded_) exchange(1, *loaded_);
      for (const Json& request : background_) exchange(0, request);
    } catch (const std::runtime_error& error) {
      worker_.reset();
      background_.clear();
      if (!loaded_) throw;
      loaded_.reset();  // or the next layer's first request would try this one again
      throw ProblemLost(std::string("after a fault, a new worker failed too: ") + error.what());
    }
  }

  /// For a request that only starts work, which a new worker should start too.
  void start_in_background(const Json& request) {
    ask(0, request);
    if (background_.size() == kRememberedRequests) background_.pop_front();
    background_.push_back(request);
  }

  Json exchange(int runs, const Json& request) {
    try {
      Json answer = Json::parse(worker_->ask(to_line(request), options_.patience_s + runs * slowest_run_s_,
                                             request.at(0) == "inventory" ? nullptr : options_.must_stop));
      if (answer.contains("error")) rethrow(answer.at("error"), answer.at("message"));
      return std::move(answer.at("result"));
    } catch (const DeviceFault&) {
      worker_.reset();
      throw;
    } catch (const Abandoned&) {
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
  std::deque<Json> background_;
  double slowest_run_s_ = 0;
};

}  // namespace

std::unique_ptr<Testbed> make_worker_testbed(WorkerOptions options) {
  return std::make_unique<WorkerTestbed>(std::move(options));
}

}  // namespace convtune
