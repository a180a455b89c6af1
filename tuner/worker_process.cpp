#include "tuner/worker_process.hpp"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "bench/stopwatch.hpp"

namespace convtune {

WorkerProcess::WorkerProcess(const std::filesystem::path& program, const std::string& device) {
  const auto fail = [&](int error_number) {
    return MachineError(
        fmt::format("cannot start a worker process: {}", std::generic_category().message(error_number)));
  };
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw fail(errno);
  channel_ = Channel(FileDescriptor(ends[0]));
  const FileDescriptor far_end(ends[1]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, far_end.get(), kWorkerSocket);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);  // what a library prints is no table
  std::array<std::string, 3> words{"convtune", std::string(kWorkerArgument), device};
  const std::array<char*, 4> arguments{words[0].data(), words[1].data(), words[2].data(), nullptr};
  const int error_number = posix_spawn(&process_, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error_number != 0) throw fail(error_number);
}

WorkerProcess::~WorkerProcess() {
  if (process_ > 0) end(5);
}

int WorkerProcess::end(double grace_s) {
  channel_.close();
  const pid_t process = std::exchange(process_, -1);
  int status = 0;
  const auto ends_within = [&](double limit_s) {
    for (const Stopwatch waited; waited.elapsed_s() < limit_s;
         std::this_thread::sleep_for(std::chrono::milliseconds(2))) {
      if (waitpid(process, &status, WNOHANG) != 0) return true;
    }
    return false;
  };
  if (ends_within(grace_s)) return status;
  kill(process, SIGKILL);
  ends_within(60);  // one that is stuck in the driver may never go
  return status;
}

std::string WorkerProcess::ask(std::string request, double limit_s, const std::function<bool()>& must_stop) {
  channel_.send(std::move(request));  // a worker that is gone shows in the answer
  auto [line, silence] = channel_.receive(limit_s, must_stop);
  if (!silence) return line;
  if (silence != Channel::Silence::closed) {
    end(0);
    if (silence == Channel::Silence::abandoned) throw Abandoned();
    throw Hang(fmt::format("no answer within {:.3g} s", limit_s));
  }
  const int status = end(5);
  if (WIFSIGNALED(status)) throw WorkerDied(fmt::format("the worker process died: {}", strsignal(WTERMSIG(status))));
  throw WorkerDied(fmt::format("the worker process ended with status {}", WEXITSTATUS(status)));
}

}  // namespace convtune
