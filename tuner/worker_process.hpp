#pragma once

#include <sys/types.h>

#include <filesystem>

#include "bench/testbed.hpp"
#include "tuner/channel.hpp"

namespace convtune {

/// The first argument of a program that is started as a worker. The second is the device.
inline constexpr std::string_view kWorkerArgument = "--worker";

/// Where the worker finds its end of the channel.
inline constexpr int kWorkerSocket = 3;

/// The worker ended without an answer.
struct WorkerDied : DeviceFault {
  using DeviceFault::DeviceFault;
};

/// A running worker. It is started by exec, since a forked copy cannot use CUDA.
class WorkerProcess {
 public:
  /// Throws MachineError.
  WorkerProcess(const std::filesystem::path& program, const std::string& device);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  /// Throws Hang, or WorkerDied. Either way it is gone.
  std::string ask(std::string request, double limit_s);

 private:
  /// Gives it `grace_s` to leave by itself. Returns its wait status.
  int end(double grace_s);

  Channel channel_{FileDescriptor()};
  pid_t process_ = -1;
};

}  // namespace convtune
