#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "bench/backend.hpp"
#include "bench/statistics.hpp"
#include "bench/stopwatch.hpp"
#include "core/element.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

template <DataType Type>
struct HostAccess {
  static double load(const void* tensor, Count index) { return load_element(tensor, index, Type); }
  static void store(void* tensor, Count index, double value) { store_element(tensor, index, Type, value); }
  static void add(double* sum, double value) { *sum += value; }
  static double load_wide(const void* tensor, Count index) {
    return load_element(tensor, index, Type == DataType::fp64 ? Type : DataType::fp32);
  }
  static double round(double value) { return rounded_to(Type, value); }
};

template <DataType Type>
Findings run_on_host(const Task& task) {
  Findings findings;
  for (Count item = 0; item < task.items; ++item) run_item<HostAccess<Type>>(task.kind, task, item, findings);
  return findings;
}

/// One core, like the CPU providers.
class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const Device& device)
      : free_bytes_(device.memory_bytes / 2), flushed_(static_cast<std::size_t>(2 * device.l2_bytes), 1) {}

  std::int64_t free_bytes() override { return free_bytes_; }

  Buffer allocate(std::int64_t bytes) override {
    void* memory =
        bytes > free_bytes_ ? nullptr : std::aligned_alloc(256, static_cast<std::size_t>(round_up(bytes, 256)));
    if (memory == nullptr)
      throw OutOfMemory(fmt::format("cannot allocate {}", format_bytes(static_cast<double>(bytes))));
    return {static_cast<char*>(memory), [](char* owned) { std::free(owned); }};
  }

  void set_bytes(void* target, unsigned char value, std::int64_t bytes) override {
    std::memset(target, value, static_cast<std::size_t>(bytes));
  }
  void copy(void* target, const void* source, std::int64_t bytes) override {
    std::memcpy(target, source, static_cast<std::size_t>(bytes));
  }

  Findings run(DataType type, const Task& task) override {
    constexpr std::array runners{run_on_host<DataType::fp16>, run_on_host<DataType::bf16>, run_on_host<DataType::fp32>,
                                 run_on_host<DataType::fp32>, run_on_host<DataType::fp64>, run_on_host<DataType::fp8>,
                                 run_on_host<DataType::int8>};
    return runners.at(static_cast<std::size_t>(type))(task);
  }

  CUstream_st* stream() override { return nullptr; }
  void synchronize() override {}
  bool is_idle() override { return true; }
  Recording record(std::function<void()> work) override { return work; }

  std::vector<double> time_us(const Recording& recording, int count, L2Mode l2) override {
    std::vector<double> times;
    for (int i = 0; i < count; ++i) {
      for (std::size_t line = 0; l2 == L2Mode::cold && line < flushed_.size(); line += 64) sink_ = flushed_[line];
      const Stopwatch stopwatch;
      recording();
      times.push_back(stopwatch.elapsed_us());
    }
    return times;
  }

  /// The CPU providers multiply in fp64 whatever the type.
  Ceilings measure_ceilings(DataType /*type*/) override {
    constexpr std::int64_t copied_bytes = std::int64_t{32} << 20;
    const Buffer memory = allocate(2 * copied_bytes);
    set_bytes(memory.get(), 1, 2 * copied_bytes);
    const auto copying = [&] { copy(memory.get(), memory.get() + copied_bytes, copied_bytes); };

    constexpr int rounds = 1 << 17;
    std::array<double, 24> sums{};
    const auto multiplying = [&] {
      auto held = sums;
      const double factor = sink_ / 1024;
      for (int round = 0; round < rounds; ++round) {
#pragma GCC unroll 24
        for (double& sum : held) sum = sum * factor + 1;
      }
      sums = held;
      sink_ = std::accumulate(held.begin(), held.end(), 0.0);
    };
    const auto median_us = [&](const Recording& work) { return summarize(time_us(work, 5, L2Mode::warm)).time_us; };
    return {.tflops = 2.0 * rounds * sums.size() / median_us(multiplying) / 1e6,
            .gbps = 2.0 * copied_bytes / median_us(copying) / 1e3};
  }

  double reference_budget() const override { return 2e8; }

 private:
  std::int64_t free_bytes_;
  std::vector<unsigned char> flushed_;
  volatile double sink_ = 1;  ///< keeps the compiler from dropping work that is only timed
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Device& device) { return std::make_unique<CpuBackend>(device); }

}  // namespace convtune
