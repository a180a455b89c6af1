#include <map>

#include "bench/backend.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "kernels/blas.hpp"
#include "kernels/kernel.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kHelperThreads = 256;

class GpuBackend : public Backend {
 public:
  GpuBackend(Device device, Compiler& compiler)
      : device_(std::move(device)),
        compiler_(compiler),
        stream_(make_stream()),
        flush_l2_(compiler.compile(timer_source()), "flush_l2"),
        // The L2 does not evict strictly by age, so its own size would not be enough.
        flushed_bytes_(round_up(device_.l2_bytes * 16 / 5, 256)),
        flushed_(allocate_on_gpu(flushed_bytes_)),
        findings_(allocate_on_gpu(sizeof(Findings))) {
    check_cuda(cudaMemsetAsync(flushed_.get(), 0, static_cast<std::size_t>(flushed_bytes_), stream_.get()),
               "clearing memory");
  }

  std::int64_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(cudaMemGetInfo(&free, &total), "asking for the free memory");
    auto bytes = static_cast<std::int64_t>(free);
    // CUDA counts the page cache as taken, though an allocation would empty it.
    if (device_.shares_host_memory) bytes = std::max(bytes, available_host_bytes(read_file("/proc/meminfo")));
    // Libraries load their kernels as they go, and CUDA graphs need room too.
    return std::max<std::int64_t>(bytes - (std::int64_t{512} << 20), 0);
  }

  Buffer allocate(std::int64_t bytes) override { return allocate_on_gpu(bytes); }

  void set_bytes(void* target, unsigned char value, std::int64_t bytes) override {
    check_cuda(cudaMemsetAsync(target, value, static_cast<std::size_t>(bytes), stream()), "setting memory");
  }

  void copy(void* target, const void* source, std::int64_t bytes) override {
    start_copy(target, source, bytes);
    synchronize();
  }

  Findings run(DataType type, const Task& task) override {
    const std::pair key{type, task.kind};
    if (!task_kernels_.contains(key))
      task_kernels_.try_emplace(key, compiler_.compile(task_source(type, task.kind)), "run_task");
    const Findings none;
    start_copy(findings_.get(), &none, sizeof none);
    const auto blocks =
        std::clamp<std::int64_t>(ceil_div(task.items, kHelperThreads), 1, std::int64_t{32} * device_.multiprocessors);
    task_kernels_.at(key).launch({.grid = static_cast<unsigned>(blocks), .threads = kHelperThreads}, stream(), task,
                                 findings_.get());
    Findings findings;
    copy(&findings, findings_.get(), sizeof findings);
    return findings;
  }

  cudaStream_t stream() override { return stream_.get(); }
  void synchronize() override { check_cuda(cudaStreamSynchronize(stream()), "running on the GPU"); }

  bool is_idle() override { return cudaStreamQuery(stream()) != cudaErrorNotReady; }

  Recording record(std::function<void()> work) override {
    // A library that loads a kernel on another thread can spoil a capture.
    for (int attempt = 0; attempt < 3; ++attempt) {
      if (auto graph = capture(work)) {
        return [this, graph = std::move(graph)] {
          check_cuda(cudaGraphLaunch(graph.get(), stream()), "replaying a graph");
        };
      }
    }
    return {};
  }

  /// All runs are enqueued before the first is awaited, so the GPU does not wait for the host.
  std::vector<double> time_us(const Recording& recording, int count, L2Mode l2) override {
    const auto runs = static_cast<std::size_t>(count);
    while (events_.size() < runs) events_.emplace_back(make_event(), make_event());
    for (const auto& [start, end] : std::span(events_).first(runs)) {
      flush_l2_.launch({.grid = static_cast<unsigned>(4 * device_.multiprocessors), .threads = kHelperThreads},
                       stream(), flushed_.get(), flushed_bytes_ / 16);
      if (l2 == L2Mode::warm) recording();
      check_cuda(cudaEventRecord(start.get(), stream()), "recording an event");
      recording();
      check_cuda(cudaEventRecord(end.get(), stream()), "recording an event");
    }
    synchronize();
    std::vector<double> times;
    for (const auto& [start, end] : std::span(events_).first(runs)) {
      float time_ms = 0;
      check_cuda(cudaEventElapsedTime(&time_ms, start.get(), end.get()), "reading the timer");
      times.push_back(time_ms * 1e3);
    }
    return times;
  }

  Ceilings measure_ceilings(DataType type) override {
    const std::int64_t bytes = std::min(std::int64_t{3} << 30, free_bytes() / 2);
    const Buffer memory = allocate(bytes);
    run(type, fill_task(memory.get(), bytes / element_bytes(type), {.largest = has_eight_bits(type) ? 127.0 : 1.0}));
    return {.tflops = product_tflops(type, memory.get(), bytes),
            .gbps = copy_gbps(memory.get(), bytes),
            .launch_us = empty_launch_us()};
  }

  double reference_budget() const override { return 1e12; }

 private:
  static Buffer allocate_on_gpu(std::int64_t bytes) {
    void* memory = nullptr;
    check_cuda(cudaMalloc(&memory, static_cast<std::size_t>(bytes)), "allocating on the GPU");
    return {static_cast<char*>(memory), [](char* owned) { cudaFree(owned); }};
  }

  void start_copy(void* target, const void* source, std::int64_t bytes) {
    check_cuda(cudaMemcpyAsync(target, source, static_cast<std::size_t>(bytes), cudaMemcpyDefault, stream()),
               "running on the GPU");
  }

  /// Null if the work does something that a graph cannot hold.
  std::shared_ptr<CUgraphExec_st> capture(const std::function<void()>& work) {
    check_cuda(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed), "starting a capture");
    bool is_whole = true;
    try {
      work();
    } catch (const std::runtime_error&) {
      is_whole = false;  // an error of the work's own comes again when it runs directly
    }
    cudaGraph_t captured = nullptr;
    is_whole = cudaStreamEndCapture(stream(), &captured) == cudaSuccess && is_whole;
    const Graph graph(captured);
    cudaGraphExec_t instance = nullptr;
    if (!is_whole || cudaGraphInstantiate(&instance, captured) != cudaSuccess) {
      cudaGetLastError();
      return nullptr;
    }
    GraphExec owned(instance);
    check_cuda(cudaGraphUpload(instance, stream()), "uploading a graph");
    return owned;
  }

  /// The fastest of a few runs, after one that loads the kernels: a ceiling is the most that the card was seen to do.
  double best_us(const std::function<void()>& work) {
    work();
    const Recording recording = record(work);
    return std::ranges::min(time_us(recording ? recording : work, 5, L2Mode::cold));
  }

  double product_tflops(DataType type, const char* memory, std::int64_t bytes) {
    std::int64_t side = type == DataType::fp32 || type == DataType::fp64 ? 4096 : 8192;
    while (side * side * (2 * element_bytes(type) + (has_eight_bits(type) ? 4 : element_bytes(type))) > bytes)
      side /= 2;
    const std::int64_t matrix_bytes = side * side * element_bytes(type);
    const Blas blas;
    const Gemm gemm{type,
                    side,
                    side,
                    side,
                    1,
                    {memory, side, 0, true},
                    {memory + matrix_bytes, side},
                    {memory + 2 * matrix_bytes, side}};
    try {
      return 2 * static_cast<double>(side * side * side) / best_us([&] { blas.multiply(gemm, stream()); }) / 1e6;
    } catch (const Unsupported&) {
      return 0;  // this GPU has no such arithmetic
    }
  }

  /// Launched directly: in a graph, a copy would go to the slower copy engines.
  double copy_gbps(char* memory, std::int64_t bytes) {
    const std::int64_t half = bytes / 512 * 256;
    const auto times = time_us([&] { start_copy(memory, memory + half, half); }, 5, L2Mode::cold);
    return 2 * static_cast<double>(half) / std::ranges::min(times) / 1e3;
  }

  double empty_launch_us() {
    constexpr int launches = 16;
    const Kernel do_nothing(compiler_.compile(timer_source()), "do_nothing");
    const auto launch_all = [&] {
      for (int i = 0; i < launches; ++i) do_nothing.launch({.threads = 32}, stream());
    };
    return best_us(launch_all) / launches;
  }

  Device device_;
  Compiler& compiler_;
  Stream stream_;
  Kernel flush_l2_;
  std::int64_t flushed_bytes_;
  Buffer flushed_;
  Buffer findings_;
  std::map<std::pair<DataType, Task::Kind>, Kernel> task_kernels_;
  std::vector<std::pair<Event, Event>> events_;
};

}  // namespace

std::string task_source(DataType type, Task::Kind kind) {
  return element_definition(type) + constants_definition("Chosen", {{"kind", static_cast<int>(kind)}}) +
         include_line("bench/task.cuh");
}

std::string timer_source() { return element_definition(DataType::fp32) + include_line("bench/timer.cuh"); }

std::unique_ptr<Backend> make_gpu_backend(const Device& device, Compiler& compiler) {
  try {
    check_cuda(cudaSetDevice(*device.gpu_index), "starting on the GPU");
    return std::make_unique<GpuBackend>(device, compiler);
  } catch (const std::runtime_error& error) {
    throw MachineError(std::string("cannot use ") + device.name + ": " + error.what());
  }
}

}  // namespace convtune
