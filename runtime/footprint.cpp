#include "runtime/footprint.hpp"

#include <limits>

#include "core/cuda.hpp"

namespace convtune {
namespace {

/// cudaDevAttrMaxPitch, on every GPU that CUDA 12 and 13 support.
constexpr std::int64_t kLargestCopyPitchBytes = std::numeric_limits<std::int32_t>::max();

}  // namespace

Footprint Footprint::of(const Problem& problem, Tensor tensor) {
  const Runs runs = shape_of(problem, tensor).runs(problem.layout);
  const int bytes = element_bytes(type_of(problem, tensor));
  return {{runs.count, runs.length * bytes, runs.step * bytes}};
}

void Footprint::copy_on_gpu(void* target, const void* source, cudaStream_t stream) const {
  constexpr const char* doing = "copying an under-aligned operand";
  const auto run_bytes = static_cast<std::size_t>(length);
  const auto pitch = static_cast<std::size_t>(step);
  if (count > 1 && step <= kLargestCopyPitchBytes) {
    check_cuda(cudaMemcpy2DAsync(target, pitch, source, pitch, run_bytes, static_cast<std::size_t>(count),
                                 cudaMemcpyDeviceToDevice, stream),
               doing);
    return;
  }
  // Runs that are 2 GiB apart are few.
  for (std::int64_t offset = 0; offset < span(); offset += step) {
    check_cuda(cudaMemcpyAsync(advanced_by(target, offset), static_cast<const char*>(source) + offset, run_bytes,
                               cudaMemcpyDeviceToDevice, stream),
               doing);
  }
}

bool Occupied::overlaps(const Occupied& other) const {
  const auto apart = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(other.start) -
                                               reinterpret_cast<std::uintptr_t>(start));
  const Footprint& first = apart < 0 ? other.footprint : footprint;
  const Footprint& second = apart < 0 ? footprint : other.footprint;
  const std::int64_t distance = apart < 0 ? -apart : apart;
  if (distance >= first.span() || second.length == 0) return false;
  if (second.count > 1 && second.step != first.step) return true;
  // Every run of the second lies among the first's as its first run does.
  const std::int64_t phase = distance % first.step;
  return phase < first.length || phase + second.length > first.step;
}

}  // namespace convtune
