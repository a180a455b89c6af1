// The command that measures something again.
#pragma once

#include <string>
#include <string_view>

#include "core/measurement.hpp"

namespace convtune {

/// One word for a POSIX shell, on one line.
std::string shell_word(std::string_view text);

/// Measures every candidate of the layer. It names the problem, so it needs no input file.
std::string bench_command(const LayerResult& result);

/// What follows bench_command to measure this candidate alone. Opens with a space.
std::string candidate_arguments(const Measurement& candidate);

}  // namespace convtune
