#include "runtime/runner.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/cuda.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

/// How far the next multiple is. Every alignment is a power of two.
std::int64_t gap_to_multiple(const void* pointer, int alignment) {
  return static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(pointer) &
                                   static_cast<std::uintptr_t>(alignment - 1));
}

void require_apart(const Occupied& written, const Occupied& other) {
  if (written.overlaps(other))
    throw InputError(fmt::format("{} overlaps {}: give it memory of its own", written.name, other.name));
}

Occupied workspace_of(const Operands& operands, std::int64_t bytes) {
  return {"the workspace", operands.workspace, Footprint::packed(operands.workspace == nullptr ? 0 : bytes)};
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
    : problem_(problem), device_(std::move(device)), input_count_(inputs_of(problem).size()), plan_(std::move(plan)) {
  for (const Tensor tensor : tensors_of(problem)) parts_.push_back(part_for(tensor));
  for (auto role = static_cast<std::size_t>(Tensor::bias); role < kTensorRoles; ++role) {
    const auto tensor = static_cast<Tensor>(role);
    if (std::ranges::count(parts_, tensor, &Part::tensor) == 0) absent_.push_back(tensor);
  }
}

Runner::Part Runner::part_for(Tensor tensor) const {
  return {tensor,
          tensor == output_of(problem_.pass) ? "output" : enum_names(tensor).at(static_cast<std::size_t>(tensor)),
          element_bytes(type_of(problem_, tensor)), Footprint::of(problem_, tensor)};
}

std::int64_t Runner::gap_after(const void* pointer) const { return gap_to_multiple(pointer, info().alignment_bytes); }

std::int64_t Runner::workspace_bytes() const {
  if (!makes_copies_) return info().workspace_bytes;
  std::int64_t bytes = info().workspace_bytes;
  for (const Part& part : parts_) bytes += device_.is_gpu() ? copy_bytes(part) : 0;
  return bytes == 0 ? 0 : bytes + info().alignment_bytes - 1;
}

Occupied Runner::checked(const Part& part, const Operands& operands) {
  const void* pointer = pointer_to(operands, part.tensor);
  if (pointer == nullptr) throw InputError(fmt::format("{} is null, and the problem needs it", part.name));
  if (gap_to_multiple(pointer, part.element_bytes) != 0)
    throw InputError(fmt::format("{} is not at a multiple of an element's {} bytes", part.name, part.element_bytes));
  return {part.name, pointer, part.footprint};
}

Occupied Runner::checked_prepared(const Operands& operands, std::int64_t given_bytes) const {
  if (const std::int64_t given = operands.prepared == nullptr ? 0 : given_bytes; given < info().prepared_bytes) {
    throw InputError(fmt::format("prepared has {} bytes: give the plan's prepared_bytes, {}, for its prepared filter",
                                 given, info().prepared_bytes));
  }
  if (gap_after(operands.prepared) != 0) {
    throw InputError(
        fmt::format("prepared is not at a multiple of the plan's alignment_bytes, {}", info().alignment_bytes));
  }
  return {"prepared", operands.prepared, Footprint::packed(info().prepared_bytes)};
}

void Runner::check_memory(const Operands& operands, std::int64_t workspace_bytes, std::int64_t prepared_bytes) const {
  const Occupied workspace = workspace_of(operands, workspace_bytes);
  const Occupied output = checked(parts_.back(), operands);
  const std::optional statistics = outputs().size() > 1 ? std::optional(checked(outputs()[0], operands)) : std::nullopt;
  require_apart(workspace, output);
  if (statistics) {
    require_apart(workspace, *statistics);
    require_apart(output, *statistics);
  }
  const auto require_unwritten = [&](const Occupied& input) {
    require_apart(output, input);
    require_apart(workspace, input);
    if (statistics) require_apart(*statistics, input);
  };
  for (const Part& input : inputs()) require_unwritten(checked(input, operands));
  if (info().prepared_bytes > 0) require_unwritten(checked_prepared(operands, prepared_bytes));
  for (const Tensor tensor : absent_) {
    if (pointer_to(operands, tensor) != nullptr)
      throw InputError(fmt::format("{} is given, but the problem has none", name_of(tensor)));
  }
}

void Runner::check_workspace(const Operands& operands, std::int64_t given_bytes, std::int64_t needed_bytes,
                             const char* purpose) const {
  if (const std::int64_t given = operands.workspace == nullptr ? 0 : given_bytes; given < needed_bytes) {
    const std::string lack = operands.workspace == nullptr ? "is null" : fmt::format("has {} bytes", given);
    throw InputError(fmt::format("the workspace {}, and {} needs {} bytes: give the plan's workspace_bytes, {}", lack,
                                 purpose, needed_bytes, workspace_bytes()));
  }
}

void Runner::run(const Operands& operands, std::int64_t workspace_bytes, cudaStream_t stream,
                 std::int64_t prepared_bytes) const {
  std::int64_t copied_bytes = 0;
  for (const Part& part : parts_) copied_bytes += needs_copy(pointer_to(operands, part.tensor)) ? copy_bytes(part) : 0;
  const bool is_direct = copied_bytes == 0 && (info().workspace_bytes == 0 || gap_after(operands.workspace) == 0);
  std::int64_t needed_bytes = info().workspace_bytes;
  if (!is_direct && makes_copies_) needed_bytes += gap_after(operands.workspace) + copied_bytes;
  check_memory(operands, needed_bytes, prepared_bytes);
  check_workspace(operands, workspace_bytes, needed_bytes,
                  is_direct ? "this run" : "this run on under-aligned pointers");
  enter_device(device_);
  if (is_direct && needed_bytes == 0) {
    Operands without_workspace = operands;
    without_workspace.workspace = nullptr;  // cuDNN checks the alignment even of one that it does not use
    plan_->launch(without_workspace, stream);
  } else if (is_direct) {
    plan_->launch(operands, stream);
  } else if (makes_copies_) {
    run_on_copies(operands, stream);
  } else if (plain_) {
    plain_->launch(operands, stream);
  } else {
    throw InputError(
        fmt::format("a pointer is not at a multiple of the plan's alignment_bytes, {}, and max_workspace_bytes leaves "
                    "no room for a copy",
                    info().alignment_bytes));
  }
}

void Runner::run_on_copies(const Operands& operands, cudaStream_t stream) const {
  Operands aligned = operands;
  aligned.workspace = advanced_by(operands.workspace, gap_after(operands.workspace));
  for (const Part& part : parts_) {
    void*& pointer = pointer_to(aligned, part.tensor);
    if (!needs_copy(pointer)) continue;
    pointer = aligned.workspace;
    aligned.workspace = advanced_by(aligned.workspace, copy_bytes(part));
  }
  const auto copy_moved = [&](std::span<const Part> parts, const Operands& to, const Operands& from) {
    for (const Part& part : parts) {
      if (needs_copy(pointer_to(operands, part.tensor)))
        part.footprint.copy_on_gpu(pointer_to(to, part.tensor), pointer_to(from, part.tensor), stream);
    }
  };
  copy_moved(inputs(), aligned, operands);
  plan_->launch(aligned, stream);
  copy_moved(outputs(), operands, aligned);
}

void Runner::prepare(const Operands& operands, std::int64_t workspace_bytes, cudaStream_t stream,
                     std::int64_t prepared_bytes) const {
  if (info().prepared_bytes == 0) return;
  const Part filter = part_for(Tensor::w);
  const Occupied w = checked(filter, operands);
  const Occupied prepared = checked_prepared(operands, prepared_bytes);
  require_apart(prepared, w);
  // Every run on this filter is refused, or goes to the plain kernel, which reads it as it is.
  if (needs_copy(operands.w) && !makes_copies_) return;
  enter_device(device_);
  Operands aligned{.w = operands.w, .prepared = operands.prepared};
  if (needs_copy(operands.w)) {
    const std::int64_t needed_bytes = gap_after(operands.workspace) + copy_bytes(filter);
    check_workspace(operands, workspace_bytes, needed_bytes, "preparing an under-aligned filter");
    for (const Occupied& other : {w, prepared}) require_apart(workspace_of(operands, needed_bytes), other);
    aligned.w = advanced_by(operands.workspace, gap_after(operands.workspace));
    filter.footprint.copy_on_gpu(aligned.w, operands.w, stream);
  }
  plan_->prepare_filter(aligned, stream);
}

}  // namespace convtune
