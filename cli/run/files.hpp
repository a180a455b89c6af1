// The files that a run of `bench` or `tune` writes, other than the cache.
#pragma once

#include "cli/run/run.hpp"
#include "core/files.hpp"
#include "tuner/shard.hpp"

namespace convtune {

/// `options` with the names of the files that are really written: a shard's own, if there is one. Throws InputError if
/// one cannot be written, or would overwrite an input, a cache or another of them.
RunOptions with_output_paths(RunOptions options, const std::optional<Shard>& shard);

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
