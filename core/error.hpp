#pragma once

#include <stdexcept>

namespace convtune {

/// Bad usage or input. The message names the thing, the cause and the way out.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The machine lacks something: a GPU, a library, memory or disk space.
struct MachineError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An allocation that the device or the host could not satisfy.
struct OutOfMemory : MachineError {
  using MachineError::MachineError;
};

/// A provider, or one of its configurations, does not take this problem. The message says why.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A call into CUDA failed while running something. The context may be dead, so the process should be replaced.
struct DeviceFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace convtune
