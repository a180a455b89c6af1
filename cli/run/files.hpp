// The names of the files that a run of `bench` or `tune` writes.
#pragma once

#include "cli/run/run.hpp"
#include "tuner/shard.hpp"

namespace convtune {

/// `options` with the names of the files that are really written: a shard's own, if there is one. Throws InputError if
/// one cannot be written, or would overwrite an input, a cache or another of them.
RunOptions with_output_paths(RunOptions options, const std::optional<Shard>& shard);

}  // namespace convtune
