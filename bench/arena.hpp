#pragma once

#include "bench/backend.hpp"
#include "bench/numerics.hpp"

namespace convtune {

/// The bytes on each side of a tensor or workspace that a candidate must neither use nor change.
inline constexpr std::int64_t kGuardBytes = std::int64_t{64} * 1024;

/// The most launches in one timed graph.
inline constexpr int kMaxLaunches = 16;

inline constexpr unsigned char kNanByte = 0xff;  ///< a NaN in every type but int8, where it is -1

/// A task on the elements of one of the problem's tensors, and on none of the channels beside them.
Task task_on(const Problem& problem, const Operands& operands, Tensor tensor, Task::Kind kind);

/// "input", "filter" or "output gradient", as the tensor is known in this pass.
std::string tensor_name(Pass pass, Tensor tensor);

/// The device memory for one problem at a time: sets of operands, the references, and a workspace. It is kept from
/// problem to problem, since allocating gigabytes is slow.
class Arena {
 public:
  explicit Arena(Backend& backend) : backend_(backend) {}

  /// Makes room for as many of `wanted_sets` as fit, and fills their inputs with random values. Throws OutOfMemory,
  /// saying what is needed and what there is, if one set does not fit.
  void load(const Problem& problem, int wanted_sets);

  /// The workspace may move, even if this throws OutOfMemory.
  void reserve_workspace(std::int64_t bytes);

  /// The same, and each set's memory for the filter that the plan prepares.
  void reserve_for(const PlanInfo& plan);

  /// Rises whenever either moves, which outdates a recording.
  int moves() const { return moves_; }

  const Problem& problem() const { return problem_; }
  int sets() const { return sets_; }
  Operands operands(int set) const;
  void fill_inputs(int set, const OperandPatterns& patterns);

  /// The pixels that the references cover: all, unless that would take too long or too much memory.
  PixelList checked_pixels() const { return checked_pixels_; }
  /// There are two, each of checked_pixels().count by the output's channels.
  double* reference(int which) const;

  /// For the references of the steps: the statistics as doubles, and the input after its prologue.
  double* statistics_reference() const { return reference(2); }
  void* prologue_reference() const;

 private:
  std::string describe_tensors() const;
  std::int64_t reference_bytes() const;
  std::int64_t statistics_reference_bytes() const;
  std::int64_t prologue_reference_bytes() const;
  void reserve(Buffer& buffer, std::int64_t& held_bytes, std::int64_t needed_bytes, const std::string& what);
  std::vector<Count> choose_checked_pixels(std::int64_t room_bytes);

  Backend& backend_;
  Problem problem_;
  std::vector<std::pair<Tensor, std::int64_t>> offsets_;  ///< within a set
  std::int64_t set_bytes_ = 0;
  int sets_ = 0;
  PixelList checked_pixels_{};
  Buffer tensors_{nullptr, nullptr};
  std::int64_t tensors_bytes_ = 0;
  Buffer workspace_{nullptr, nullptr};
  std::int64_t workspace_bytes_ = 0;
  Buffer prepared_{nullptr, nullptr};  ///< an equal part for each set
  std::int64_t prepared_bytes_ = 0;
  int moves_ = 0;
};

}  // namespace convtune
