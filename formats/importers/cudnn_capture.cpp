// Reading cuDNN's log from a program while it runs.
#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/importers/cudnn_log.hpp"

namespace convtune {
namespace {

/// A named pipe in a folder of its own. cuDNN takes it for a file, and the log never reaches the disk.
class LogPipe {
 public:
  LogPipe() : folder_(std::filesystem::absolute(std::filesystem::temp_directory_path() / "convtune-capture-XXXXXX")) {
    if (mkdtemp(folder_.data()) == nullptr) fail();
    if (mkfifo(path().c_str(), S_IRUSR | S_IWUSR) == 0) {
      reader_ = FileDescriptor(open(path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    }
    if (reader_) writer_ = FileDescriptor(open(path().c_str(), O_WRONLY | O_CLOEXEC));
    if (!writer_) fail();
  }
  LogPipe(const LogPipe&) = delete;
  LogPipe& operator=(const LogPipe&) = delete;
  ~LogPipe() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string path() const { return folder_ + "/cudnn.log"; }

  /// Until this, the log does not end when a writer closes it, since another process may yet open it.
  void expect_no_new_writer() { writer_ = FileDescriptor(); }

  /// Waits briefly for more of the log, and takes all that the pipe holds. Returns false at its end.
  bool pass_on(CudnnLogReader& log) {
    pollfd request{.fd = reader_.get(), .events = POLLIN};
    poll(&request, 1, 100);
    const ssize_t got = read(reader_.get(), block_.data(), block_.size());
    if (got < 0 && errno != EAGAIN && errno != EINTR) fail();
    if (got > 0) log.feed({block_.data(), static_cast<std::size_t>(got)});
    return got != 0;
  }

 private:
  [[noreturn]] void fail() const {
    throw MachineError(fmt::format("{}: cannot use a pipe here: {}; set TMPDIR to another folder", folder_,
                                   std::generic_category().message(errno)));
  }

  std::string folder_;
  FileDescriptor reader_;
  FileDescriptor writer_;
  std::vector<char> block_ = std::vector<char>(std::size_t{1} << 20);  ///< a pipe holds 16 pages, of up to 64 KiB
};

pid_t start_logged(std::vector<std::string> command, const std::string& log_path) {
  setenv("CUDNN_LOGLEVEL_DBG", "3", 1);
  setenv("CUDNN_LOGDEST_DBG", log_path.c_str(), 1);
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  pid_t process = 0;
  if (const int error = posix_spawnp(&process, words[0], nullptr, nullptr, words.data(), environ); error != 0) {
    throw InputError(fmt::format("{}: cannot run it: {}", command.front(), std::generic_category().message(error)));
  }
  return process;
}

volatile std::sig_atomic_t capture_signal = 0;

}  // namespace

int run_logged(const std::vector<std::string>& command, CudnnLogReader& log) {
  LogPipe log_pipe;
  // What the program ran until it was stopped is worth writing. Unlike SIG_IGN, a handler is not inherited.
  for (const int stop : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(stop, [](int signal) { capture_signal = signal; }) == SIG_IGN) std::signal(stop, SIG_IGN);
  }
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, the status would be lost
  const pid_t process = start_logged(command, log_pipe.path());
  int status = 0;
  bool stopped = false;
  while (waitpid(process, &status, WNOHANG) == 0) {
    log_pipe.pass_on(log);
    if (const int signal = capture_signal; signal != 0) {
      capture_signal = 0;
      stopped = true;
      if (signal != SIGINT) kill(process, signal);  // the terminal has sent it Ctrl-C already
    }
  }
  log_pipe.expect_no_new_writer();
  while (!stopped && capture_signal == 0 && log_pipe.pass_on(log)) {
  }
  log_pipe.pass_on(log);
  return status;
}

}  // namespace convtune
