// The statistics in two stages: some kernel leaves partial ones in the workspace, and a small one joins them. Their
// order is fixed, so the bits are the same in every run. One kernel of each serves every size.
#pragma once

#include "core/device.hpp"
#include "kernels/arguments.hpp"
#include "kernels/compiler.hpp"
#include "kernels/device/partials.hpp"

namespace convtune {

/// The second stage.
class StatisticsJoin {
 public:
  static constexpr const char* kFile = "kernels/steps/join_statistics.cuh";
  static std::string source(DataType type);

  /// Each mean has so many `parts`, none of them empty.
  StatisticsJoin(const Problem& problem, std::int64_t parts, Compiler& compiler);

  std::int64_t partial_bytes() const { return partial_bytes_; }

  /// The first stage's parameter of type `PartialStatistics`.
  PartialsOf<void> partials_in(void* room) const { return {room, parts_}; }

  void launch(void* room, const Operands& operands, cudaStream_t stream, bool dependent_launch) const;

 private:
  unsigned parts_;
  unsigned lanes_;
  std::int64_t means_;
  std::int64_t partial_bytes_;
  double share_;
  std::shared_ptr<const Kernel> kernel_;
};

/// Both stages, for an output that is already stored.
class StatisticsStep {
 public:
  static constexpr const char* kFile = "kernels/steps/statistics.cuh";
  static std::string source(const Problem& problem);

  StatisticsStep(const Problem& problem, const Device& device, Compiler& compiler);

  std::int64_t partial_bytes() const { return join_.partial_bytes(); }

  void launch(void* room, const Operands& operands, cudaStream_t stream, bool dependent_launch) const;

 private:
  Tensor output_;
  KernelSizes sizes_;
  StatisticsJoin join_;
  LaunchShape shape_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
