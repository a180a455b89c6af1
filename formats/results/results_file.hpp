#pragma once

#include <string>

#include "core/files.hpp"
#include "core/measurement.hpp"

namespace convtune {

/// Grows layer by layer, so a run that is stopped keeps what it has. An older file stays until there is a valid result.
class ResultsFile {
 public:
  /// Throws InputError if another run is writing it.
  explicit ResultsFile(std::string path);

  bool is_written() const { return !holds_older_; }

  void add(const LayerResult& result);
  /// Writes what there is, valid or not: the header at least.
  void flush();

 private:
  std::string path_;
  std::string unwritten_;
  FileDescriptor file_;  ///< locked, unless it is a pipe or a device
  bool holds_older_ = false;
};

}  // namespace convtune
