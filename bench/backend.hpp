#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "bench/task.hpp"
#include "core/device.hpp"
#include "core/provider.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

using Buffer = std::unique_ptr<char, void (*)(char*)>;

/// Work that can be run again and again at the least cost to the host: a CUDA graph on the GPU.
using Recording = std::function<void()>;

/// All that measuring needs from a device. Work runs in the order given. Methods throw DeviceFault.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::int64_t free_bytes() = 0;
  /// Aligned to 256 bytes. Throws OutOfMemory.
  virtual Buffer allocate(std::int64_t bytes) = 0;
  virtual void set_bytes(void* target, unsigned char value, std::int64_t bytes) = 0;
  /// Between the device and the host, either way. It is done on return.
  virtual void copy(void* target, const void* source, std::int64_t bytes) = 0;
  virtual Findings run(DataType type, const Task& task) = 0;

  virtual CUstream_st* stream() = 0;
  virtual void synchronize() = 0;
  /// Whether all work has ended. It does not wait.
  virtual bool is_idle() = 0;

  /// `work` enqueues on stream(), and must stay valid for as long as the recording is used. Empty if the work does
  /// something that a graph cannot hold.
  virtual Recording record(std::function<void()> work) = 0;
  /// The device time of each of `count` runs.
  virtual std::vector<double> time_us(const Recording& recording, int count, L2Mode l2) = 0;

  virtual Ceilings measure_ceilings(DataType type) = 0;
  /// The most products that a full reference may take: about a second's worth.
  virtual double reference_budget() const = 0;
};

/// The device sources of bench/, which the GPU backend's compiler must have been given.
std::span<const EmbeddedFile> bench_sources();

/// The sources of the GPU backend's kernels: the verifier's for one kind of task, and the timer's.
std::string task_source(DataType type, Task::Kind kind);
std::string timer_source();

std::unique_ptr<Backend> make_gpu_backend(const Device& device, Compiler& compiler);
std::unique_ptr<Backend> make_cpu_backend(const Device& device);

}  // namespace convtune
