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

std::string tensor_name(Pass pass, Tensor tensor) {
  const std::string name =
      std::array{"input", "filter", "output", "bias", "residual"}.at(static_cast<std::size_t>(tensor));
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
  // What is left goes in thirds to further sets, the references and the workspace.
  const std::int64_t share = std::max<std::int64_t>(available - set_bytes_, 0) / 3;
  const auto listed = choose_checked_pixels(share);
  const auto sets = std::min<std::int64_t>(wanted_sets, 1 + share / set_bytes_);
  const std::int64_t bytes = sets * set_bytes_ + 2 * reference_bytes() + std::ssize(listed) * 8;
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
    auto* list = reinterpret_cast<Count*>(reference(2));
    backend_.copy(list, listed.data(), std::ssize(listed) * 8);
    checked_pixels_.listed = list;
  }
  for (int set = 0; set < sets_; ++set) fill_inputs(set, random_patterns(problem));
}

void Arena::fill_inputs(int set, const OperandPatterns& patterns) {
  for (const Tensor input : inputs_of(problem_)) {
    backend_.run(problem_.dtype, fill_task(pointer_to(operands(set), input), shape_of(problem_, input).elements(),
                                           patterns.of(problem_, input)));
  }
}

void Arena::reserve_workspace(std::int64_t bytes) {
  const std::int64_t needed = guarded_bytes(bytes);
  if (needed <= workspace_bytes_) return;
  if (const auto available = backend_.free_bytes() + workspace_bytes_; needed > available) {
    throw OutOfMemory(
        fmt::format("needs a workspace of {}, and the device has {} free", in_units(bytes), in_units(available)));
  }
  workspace_.reset();
  workspace_bytes_ = 0;
  workspace_ = backend_.allocate(needed);
  workspace_bytes_ = needed;
}

Operands Arena::operands(int set) const {
  Operands made{.workspace = workspace_.get() + kGuardBytes};
  for (const auto& [tensor, offset] : offsets_) pointer_to(made, tensor) = tensors_.get() + set * set_bytes_ + offset;
  return made;
}

double* Arena::reference(int which) const {
  return reinterpret_cast<double*>(tensors_.get() + sets_ * set_bytes_ + which * reference_bytes());
}

}  // namespace convtune
