#include "bench/arena.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

/// A tensor with the guards on both sides, which it shares with no neighbour.
std::int64_t guarded_bytes(std::int64_t bytes) { return round_up(bytes, 4096) + 2 * kGuardBytes; }

std::string in_units(std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

Task task_on(const Problem& problem, const Operands& operands, Tensor tensor, Task::Kind kind) {
  const Runs runs = shape_of(problem, tensor).runs(problem.layout);
  return {.kind = kind,
          .items = runs.count * runs.length,
          .tensor = pointer_to(operands, tensor),
          .run_length = runs.count > 1 ? runs.length : 0,
          .run_step = runs.step};
}

std::string tensor_name(Pass pass, Tensor tensor) {
  const std::string name =
      std::array{"input",       "filter",      "output",     "bias",         "residual",       "scale",
                 "input scale", "input shift", "statistics", "tensor scale", "residual scale", "output scale"}
          .at(static_cast<std::size_t>(tensor));
  return pass != Pass::fwd && (tensor == Tensor::y || tensor == output_of(pass)) ? name + " gradient" : name;
}

std::string Arena::describe_tensors() const {
  std::vector<std::string> parts;
  for (const Tensor tensor : tensors_of(problem_))
    parts.push_back(tensor_name(problem_.pass, tensor) + " " + in_units(bytes_of(problem_, tensor)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::int64_t Arena::reference_bytes() const {
  return round_up(checked_pixels_.count * shape_of(problem_, output_of(problem_.pass)).channels * 8, 256);
}

std::int64_t Arena::statistics_reference_bytes() const {
  if (problem_.epilogue.statistics == Per::none) return 0;
  return round_up(shape_of(problem_, Tensor::statistics).elements() * 8, 256);
}

std::int64_t Arena::prologue_reference_bytes() const {
  if (problem_.prologue == Prologue{}) return 0;
  return round_up(bytes_of(without_steps(problem_), input_of(problem_.pass)), 256);
}

void* Arena::prologue_reference() const { return advanced_by(statistics_reference(), statistics_reference_bytes()); }

/// Returns the list, which is empty if all are checked.
std::vector<Count> Arena::choose_checked_pixels(std::int64_t room_bytes) {
  constexpr std::int64_t fewest = 64;
  constexpr std::int64_t most = 1 << 18;
  const TensorShape output = shape_of(problem_, output_of(problem_.pass));
  const double pixel_products = problem_.flops() / 2 / static_cast<double>(output.pixels());
  const auto in_time = static_cast<std::int64_t>(std::min(backend_.reference_budget() / pixel_products, 0x1p60));
  const std::int64_t affordable = std::max(std::min(in_time, room_bytes / (16 * output.channels)), fewest);
  checked_pixels_ = {nullptr, output.pixels()};
  if (affordable >= output.pixels()) return {};
  auto listed = sample_pixels(problem_, std::min(affordable, most));
  checked_pixels_.count = std::ssize(listed);
  return listed;
}

void Arena::load(const Problem& problem, int wanted_sets) {
  problem_ = problem;
  sets_ = 0;
  offsets_.clear();
  prepared_.reset();
  prepared_bytes_ = 0;
  set_bytes_ = 0;
  for (const Tensor tensor : tensors_of(problem)) {
    offsets_.emplace_back(tensor, set_bytes_ + kGuardBytes);
    set_bytes_ += guarded_bytes(bytes_of(problem, tensor));
  }
  // Both go back, lest one huge problem leave the next no room.
  if (tensors_bytes_ + workspace_bytes_ > backend_.free_bytes() || set_bytes_ > backend_.free_bytes() / 2) {
    tensors_.reset();
    workspace_.reset();
    tensors_bytes_ = workspace_bytes_ = 0;
  }
  const std::int64_t available = backend_.free_bytes() + tensors_bytes_;
  const std::int64_t steps_bytes = statistics_reference_bytes() + prologue_reference_bytes();
  // What is left goes in thirds to further sets, the references and the workspace.
  const std::int64_t share = std::max<std::int64_t>(available - set_bytes_ - steps_bytes, 0) / 3;
  const auto listed = choose_checked_pixels(share);
  const auto sets = std::min<std::int64_t>(wanted_sets, 1 + share / set_bytes_);
  const std::int64_t bytes = sets * set_bytes_ + 2 * reference_bytes() + steps_bytes + std::ssize(listed) * 8;
  if (bytes > available) {
    throw OutOfMemory(fmt::format("its tensors take {} ({}), and the device has {} free{}", in_units(bytes),
                                  describe_tensors(), in_units(available),
                                  problem.n > 1 ? ": use a smaller batch" : ""));
  }
  if (bytes > tensors_bytes_) {
    tensors_.reset();
    tensors_bytes_ = 0;
    tensors_ = backend_.allocate(bytes);
    tensors_bytes_ = bytes;
  }
  sets_ = static_cast<int>(sets);
  reserve_workspace(0);

  if (!listed.empty()) {
    auto* list = static_cast<Count*>(advanced_by(prologue_reference(), prologue_reference_bytes()));
    backend_.copy(list, listed.data(), std::ssize(listed) * 8);
    checked_pixels_.listed = list;
  }
  for (int set = 0; set < sets_; ++set) fill_inputs(set, random_patterns(problem));
}

void Arena::fill_inputs(int set, const OperandPatterns& patterns) {
  for (const Tensor input : inputs_of(problem_)) {
    Task task = task_on(problem_, operands(set), input, Task::Kind::fill);
    task.pattern = patterns.of(problem_, input);
    if (task.run_length != 0) backend_.set_bytes(task.tensor, kNanByte, bytes_of(problem_, input));
    backend_.run(type_of(problem_, input), task);
  }
}

void Arena::reserve(Buffer& buffer, std::int64_t& held_bytes, std::int64_t needed_bytes, const std::string& what) {
  if (needed_bytes <= held_bytes) return;
  if (const auto available = backend_.free_bytes() + held_bytes; needed_bytes > available)
    throw OutOfMemory(fmt::format("needs {}, and the device has {} free", what, in_units(available)));
  ++moves_;
  buffer.reset();
  held_bytes = 0;
  buffer = backend_.allocate(needed_bytes);
  held_bytes = needed_bytes;
}

void Arena::reserve_workspace(std::int64_t bytes) {
  reserve(workspace_, workspace_bytes_, guarded_bytes(bytes), "a workspace of " + in_units(bytes));
}

void Arena::reserve_for(const PlanInfo& plan) {
  reserve_workspace(plan.workspace_bytes);
  if (plan.prepared_bytes == 0) return;
  reserve(prepared_, prepared_bytes_, sets_ * guarded_bytes(plan.prepared_bytes),
          in_units(plan.prepared_bytes) + " for each prepared filter");
}

Operands Arena::operands(int set) const {
  Operands made{.workspace = workspace_.get() + kGuardBytes};
  if (prepared_) made.prepared = prepared_.get() + set * (prepared_bytes_ / sets_) + kGuardBytes;
  for (const auto& [tensor, offset] : offsets_) pointer_to(made, tensor) = tensors_.get() + set * set_bytes_ + offset;
  return made;
}

double* Arena::reference(int which) const {
  return reinterpret_cast<double*>(tensors_.get() + sets_ * set_bytes_ + which * reference_bytes());
}

}  // namespace convtune
