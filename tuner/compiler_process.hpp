// NVRTC locks each of its stages, so one process compiles only about four kernels at a time, whatever its threads. A
// worker therefore gives each compiling thread a process of its own.
#pragma once

#include <string>
#include <string_view>

namespace convtune {

/// Stands for the device, in the arguments of a worker that only compiles.
inline constexpr std::string_view kCompilerWorker = "compiler";

/// The cubin, from the calling thread's process. This program must call serve_if_worker. Throws Unsupported as
/// Compiler::compile does, and what WorkerProcess throws.
std::string compile_in_own_process(int capability, const std::string& source);

/// The other end: its answer to one request.
std::string answer_compilation(const std::string& request);

}  // namespace convtune
