#pragma once

#include <sys/types.h>

#include <filesystem>

#include "bench/testbed.hpp"
#include "tuner/channel.hpp"

namespace convtune {

/// The first argument of a program that is started as a worker. The second is the device.
inline constexpr std::string_view kWorkerArgument = "--worker";

inline constexpr const char* kThisProgram = "/proc/self/exe";

/// Where the worker finds its end of the channel.
inline constexpr int kWorkerSocket = 3;

/// The worker ended without an answer.
struct WorkerDied : DeviceFault {
  using DeviceFault::DeviceFault;
};

/// The run was told to stop in the middle of a request. It is no runtime_error, so that nothing takes it for a fault.
struct Abandoned : std::exception {};

/// A running worker. It is started by exec, since a forked copy cannot use CUDA, and is killed when the thread that
/// started it ends, however that comes about.
class WorkerProcess {
 public:
  /// Throws MachineError.
  WorkerProcess(const std::filesystem::path& program, const std::string& device);
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess();

  /// Throws Hang, WorkerDied or Abandoned, and is then gone.
  std::string ask(std::string request, double limit_s, const std::function<bool()>& must_stop);

 private:
  /// Gives it `grace_s` to leave by itself. Returns its wait status.
  int end(double grace_s);

  Channel channel_{FileDescriptor()};
  pid_t process_ = -1;
};

}  // namespace convtune
