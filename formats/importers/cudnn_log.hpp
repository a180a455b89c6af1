// cuDNN's API log, which any program writes under CUDNN_LOGLEVEL_DBG=3 and CUDNN_LOGDEST_DBG=FILE.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/importers/cudnn_call.hpp"

namespace convtune {

/// Takes a log in pieces of any size. It holds one call at a time, and each different problem once.
class CudnnLogReader {
 public:
  /// What a malformed call does. The log of a running program cannot be mended and read again.
  enum class OnDamage { fail, skip };

  explicit CudnnLogReader(std::string_view source, OnDamage on_damage = OnDamage::fail)
      : layers_(source), on_damage_(on_damage) {}

  /// Throws InputError, with the source and the line.
  void feed(std::string_view bytes);

  /// Each problem, counted once a call. Adds to `notes` what it skipped. Throws InputError if there is no problem.
  std::vector<StatedLayer> finish(std::vector<std::string>& notes);

 private:
  void read_line(std::string_view line);
  void begin_call(std::string_view line);
  void end_call();
  void drop_call();

  ImportedLayers layers_;
  OnDamage on_damage_;
  std::string unfinished_line_;
  std::size_t line_ = 0;
  std::string function_;  ///< empty outside a call that may convolve
  std::size_t call_line_ = 0;
  std::string_view field_mark_;  ///< of the call at hand
  std::vector<LoggedField> fields_;
};

/// Runs a program and its arguments with the log switched on, and feeds that to `log` through a pipe. Ctrl-C, SIGTERM
/// and SIGHUP stop only the program. Returns its status, as waitpid gives it. Throws InputError or MachineError.
int run_logged(const std::vector<std::string>& command, CudnnLogReader& log);

}  // namespace convtune
