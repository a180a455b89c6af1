#pragma once

#include "bench/testbed.hpp"
#include "tuner/worker_process.hpp"

namespace convtune {

struct WorkerOptions {
  std::string device;                            ///< as --device takes it
  std::filesystem::path program = kThisProgram;  ///< one that calls serve_if_worker
  double patience_s = 60;                        ///< for one request, on top of the time that the problem's size allows
  /// Once it says so, every request but `inventory` throws Abandoned.
  std::function<bool()> must_stop;
};

/// A new worker could not take up the problem again. No candidate is to blame, and the layer's search cannot go on.
struct ProblemLost : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A testbed in a worker process, since an illegal access kills a CUDA context and a hung kernel cannot be stopped.
/// After a DeviceFault, the next call starts a new worker and loads the problem again.
std::unique_ptr<Testbed> make_worker_testbed(WorkerOptions options);

}  // namespace convtune
