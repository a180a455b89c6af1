#include "bench/arena.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/numerics.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace convtune {
namespace {

/// A tensor with the guards on both sides, which it shares with no neighbour.
std::int64_t guarded_bytes(std::int64_t bytes) { return round_up(bytes, 4096) + 2 * kGuardBytes; }

std::string in_units(std::int64_t bytes) { return format_bytes(static_cast<double>(bytes)); }

}  // namespace

std::int64_t Arena::set_bytes() const {
  return guarded_bytes(problem_.x_bytes()) + guarded_bytes(problem_.w_bytes()) + guarded_bytes(problem_.y_bytes());
}

std::int64_t Arena::reference_bytes() const { return round_up(checked_pixels_.count * problem_.k * 8, 256); }

/// Returns the list, which is empty if all are checked.
std::vector<Count> Arena::choose_checked_pixels(std::int64_t room_bytes) {
  constexpr std::int64_t fewest = 64;
  constexpr std::int64_t most = 1 << 18;
  const auto in_time =
      static_cast<std::int64_t>(backend_.reference_budget() / static_cast<double>(problem_.w_elements()));
  const std::int64_t affordable = std::max(std::min(in_time, room_bytes / (16 * problem_.k)), fewest);
  checked_pixels_ = {nullptr, problem_.pixels()};
  if (affordable >= problem_.pixels()) return {};
  auto listed = sample_pixels(problem_, std::min(affordable, most));
  checked_pixels_.count = std::ssize(listed);
  return listed;
}

void Arena::load(const Problem& problem, int wanted_sets) {
  problem_ = problem;
  sets_ = 0;
  // Both go back, lest one huge problem leave the next no room.
  if (tensors_bytes_ + workspace_bytes_ > backend_.free_bytes() || set_bytes() > backend_.free_bytes() / 2) {
    tensors_.reset();
    workspace_.reset();
    tensors_bytes_ = workspace_bytes_ = 0;
  }
  const std::int64_t available = backend_.free_bytes() + tensors_bytes_;
  // What is left goes in thirds to further sets, the references and the workspace.
  const std::int64_t share = std::max<std::int64_t>(available - set_bytes(), 0) / 3;
  const auto listed = choose_checked_pixels(share);
  const auto sets = std::min<std::int64_t>(wanted_sets, 1 + share / set_bytes());
  const std::int64_t bytes = sets * set_bytes() + 2 * reference_bytes() + std::ssize(listed) * 8;
  if (bytes > available) {
    throw OutOfMemory(fmt::format("its tensors take {} (input {}, filter {}, output {}), and the device has {} free{}",
                                  in_units(bytes), in_units(problem.x_bytes()), in_units(problem.w_bytes()),
                                  in_units(problem.y_bytes()), in_units(available),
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
  const OperandPatterns patterns = random_patterns(problem);
  for (int set = 0; set < sets_; ++set) {
    backend_.run(problem.dtype, fill_task(operands(set).x, problem.x_elements(), patterns.x));
    backend_.run(problem.dtype, fill_task(operands(set).w, problem.w_elements(), patterns.w));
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
  char* x = tensors_.get() + set * set_bytes() + kGuardBytes;
  char* w = x + guarded_bytes(problem_.x_bytes());
  return {x, w, w + guarded_bytes(problem_.w_bytes()), workspace_.get() + kGuardBytes};
}

double* Arena::reference(int which) const {
  return reinterpret_cast<double*>(tensors_.get() + sets_ * set_bytes() + which * reference_bytes());
}

}  // namespace convtune
