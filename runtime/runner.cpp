#include "runtime/runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/cuda.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// How far the next multiple is.
std::int64_t gap_to_multiple(const void* pointer, int step) {
  return static_cast<std::int64_t>(-address_of(pointer) % static_cast<std::uintptr_t>(step));
}

bool ranges_overlap(const void* a, std::int64_t a_bytes, const void* b, std::int64_t b_bytes) {
  return a_bytes > 0 && b_bytes > 0 && address_of(a) < address_of(b) + static_cast<std::uintptr_t>(b_bytes) &&
         address_of(b) < address_of(a) + static_cast<std::uintptr_t>(a_bytes);
}

void copy_on_gpu(void* target, const void* source, std::int64_t bytes, cudaStream_t stream) {
  check_cuda(cudaMemcpyAsync(target, source, static_cast<std::size_t>(bytes), cudaMemcpyDeviceToDevice, stream),
             "copying an under-aligned operand");
}

}  // namespace

void enter_device(const Device& device) {
  if (!device.is_gpu()) return;
  int current = 0;
  check_cuda(cudaGetDevice(&current), "asking for the current GPU");
  if (current != *device.gpu_index) {
    throw InputError(
        fmt::format("the cache was opened for GPU {0}, but this thread is on GPU {1}: call cudaSetDevice({0})",
                    *device.gpu_index, current));
  }
  // A new thread has no context yet, and the driver encodes no tensor map without one.
  check_cuda(cudaSetDevice(current), "choosing the GPU");
}

Runner::Runner(const Problem& problem, Device device, std::unique_ptr<Plan> plan)
    : problem_(problem), device_(std::move(device)), plan_(std::move(plan)) {
  for (const Tensor tensor : tensors_of(problem)) parts_.push_back({tensor, bytes_of(problem, tensor)});
}

bool Runner::is_aligned(const void* pointer) const { return gap_to_multiple(pointer, info().alignment_bytes) == 0; }

std::int64_t Runner::workspace_bytes() const {
  if (plain_) return info().workspace_bytes;
  std::int64_t bytes = info().workspace_bytes;
  for (const Part& part : parts_) bytes += device_.is_gpu() ? padded(part.bytes) : 0;
  return bytes == 0 ? 0 : bytes + info().alignment_bytes - 1;
}

void Runner::check_memory(const Operands& operands, std::int64_t workspace_bytes) const {
  const Part& output = parts_.back();
  for (const Part& part : parts_) {
    constexpr std::array names{"x", "w", "y", "bias", "residual"};
    const char* name = &part == &output ? "output" : names.at(static_cast<std::size_t>(part.tensor));
    const void* pointer = pointer_to(operands, part.tensor);
    if (pointer == nullptr) throw InputError(fmt::format("{} is null, and the problem needs it", name));
    if (gap_to_multiple(pointer, element_bytes(problem_.dtype)) != 0) {
      throw InputError(
          fmt::format("{} is not at a multiple of an element's {} bytes", name, element_bytes(problem_.dtype)));
    }
    if (&part != &output && ranges_overlap(pointer, part.bytes, pointer_to(operands, output.tensor), output.bytes))
      throw InputError(fmt::format("output overlaps {}: give it memory of its own", name));
    if (ranges_overlap(pointer, part.bytes, operands.workspace, workspace_bytes))
      throw InputError(fmt::format("the workspace overlaps {}: give it memory of its own", name));
  }
  if (operands.bias != nullptr && !problem_.epilogue.bias) throw InputError("bias is given, but the problem has none");
  if (operands.residual != nullptr && !problem_.epilogue.residual)
    throw InputError("residual is given, but the problem has none");
}

void Runner::run(const Operands& operands, std::int64_t workspace_bytes, cudaStream_t stream) const {
  std::int64_t copy_bytes = 0;
  for (const Part& part : parts_) copy_bytes += needs_copy(pointer_to(operands, part.tensor)) ? padded(part.bytes) : 0;
  const bool is_direct = copy_bytes == 0 && (info().workspace_bytes == 0 || is_aligned(operands.workspace));
  std::int64_t needed_bytes = info().workspace_bytes;
  if (!is_direct && !plain_) needed_bytes += gap_to_multiple(operands.workspace, info().alignment_bytes) + copy_bytes;
  check_memory(operands, needed_bytes);
  if (const std::int64_t given = operands.workspace == nullptr ? 0 : workspace_bytes; given < needed_bytes) {
    throw InputError(fmt::format("the workspace has {} bytes, and {} needs {}: give the plan's workspace_bytes, {}",
                                 given, is_direct ? "this run" : "this run on under-aligned pointers", needed_bytes,
                                 this->workspace_bytes()));
  }
  enter_device(device_);
  if (is_direct && needed_bytes == 0) {
    Operands without_workspace = operands;
    without_workspace.workspace = nullptr;  // cuDNN checks the alignment even of one that it does not use
    plan_->launch(without_workspace, stream);
  } else if (is_direct) {
    plan_->launch(operands, stream);
  } else if (plain_) {
    plain_->launch(operands, stream);
  } else {
    run_on_copies(operands, stream);
  }
}

void Runner::run_on_copies(const Operands& operands, cudaStream_t stream) const {
  Operands aligned = operands;
  aligned.workspace = advanced_by(operands.workspace, gap_to_multiple(operands.workspace, info().alignment_bytes));
  const Part& output = parts_.back();
  for (const Part& part : parts_) {
    void*& pointer = pointer_to(aligned, part.tensor);
    if (!needs_copy(pointer)) continue;
    if (&part != &output) copy_on_gpu(aligned.workspace, pointer, part.bytes, stream);
    pointer = aligned.workspace;
    aligned.workspace = advanced_by(aligned.workspace, padded(part.bytes));
  }
  plan_->launch(aligned, stream);
  if (void* target = pointer_to(operands, output.tensor); needs_copy(target))
    copy_on_gpu(target, pointer_to(aligned, output.tensor), output.bytes, stream);
}

}  // namespace convtune
