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
#include <cstring>
#include <memory>

#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/outputs.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "formats/importers/cudnn_log.hpp"
#include "formats/layer_list.hpp"
#include "formats/problems/problem_csv.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

struct CaptureOptions {
  std::string output;
  std::string program;
  std::vector<std::string> rest;  ///< `--` and the program's arguments
};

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

pid_t start_logged(CaptureOptions options, const std::string& log_path) {
  setenv("CUDNN_LOGLEVEL_DBG", "3", 1);
  setenv("CUDNN_LOGDEST_DBG", log_path.c_str(), 1);
  std::vector<char*> words{options.program.data()};
  for (std::size_t i = 1; i < options.rest.size(); ++i) words.push_back(options.rest[i].data());
  words.push_back(nullptr);
  pid_t process = 0;
  if (const int error = posix_spawnp(&process, words[0], nullptr, nullptr, words.data(), environ); error != 0) {
    throw InputError(fmt::format("{}: cannot run it: {}", options.program, std::generic_category().message(error)));
  }
  return process;
}

volatile std::sig_atomic_t capture_signal = 0;

/// Returns the program's status, as waitpid gives it.
int run_logged(const CaptureOptions& options, CudnnLogReader& log) {
  LogPipe log_pipe;
  // What the program ran until it was stopped is worth writing. Unlike SIG_IGN, a handler is not inherited.
  for (const int stop : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(stop, [](int signal) { capture_signal = signal; }) == SIG_IGN) std::signal(stop, SIG_IGN);
  }
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, the status would be lost
  const pid_t process = start_logged(options, log_pipe.path());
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

ExitStatus run_capture(const CaptureOptions& options) {
  if (!options.rest.empty() && options.rest.front() != "--") {
    throw InputError(fmt::format("unexpected '{}': put -- before the program and its arguments", options.rest.front()));
  }
  if (options.output == "-") throw InputError("--output: name a file, since the program keeps standard output");
  // An argument may be the program's script or its data.
  std::vector<std::string> used = options.rest;
  used.push_back(options.program);
  check_output("--output", options.output, used, TableKind::problems);
  CudnnLogReader log("cuDNN's log", CudnnLogReader::OnDamage::skip);
  const int status = run_logged(options, log);
  if (WIFSIGNALED(status)) {
    print_error(
        fmt::format("{} ended by signal {} ({})", options.program, WTERMSIG(status), strsignal(WTERMSIG(status))));
  } else if (status != 0) {
    print_error(fmt::format("{} exited with status {}", options.program, WEXITSTATUS(status)));
  }

  std::vector<std::string> notes;
  LayerList list({});
  for (const StatedLayer& layer : log.finish(notes)) list.add(layer);
  const Inputs captured = list.finish(std::move(notes));
  replace_file(options.output, to_problem_csv(captured.layers));
  for (const auto& note : captured.notes) print_line("note: {}", note);
  print_line("wrote {} to {}", count_of(captured.layers.size(), "problem"), options.output);
  return status == 0 ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

void add_capture_command(CLI::App& app, Action& action) {
  const auto options = std::make_shared<CaptureOptions>();
  CLI::App& command = *app.add_subcommand("capture", "Run a program, and write the convolutions that it gives cuDNN");
  command.add_option("-o,--output", options->output, "The problem CSV to write")->type_name("FILE")->required();
  command.add_option("PROGRAM", options->program, "After --, the program and its arguments")->type_name("")->required();
  // Not a list option, which would take an argument such as [1,2] apart.
  command.prefix_command();
  command.footer(R"(Examples:
  convtune capture -o shapes.csv -- python train.py --steps 1
  convtune tune shapes.csv)");
  command.callback([options, &command, &action] {
    options->rest = command.remaining();
    action = [options] { return run_capture(*options); };
  });
}

}  // namespace convtune
