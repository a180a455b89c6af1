#pragma once

#include "core/device.hpp"
#include "kernels/compiler.hpp"

namespace convtune {

/// A weight gradient has few outputs and long sums. So its kernels divide the pixels into parts, and write a whole
/// unrounded gradient for each to the workspace. This adds those up.
class PartsJoin {
 public:
  static constexpr const char* kFile = "kernels/steps/join_parts.cuh";
  static constexpr int kMostParts = 2048;

  static std::string source(const Problem& problem, int parts);

  static std::int64_t part_bytes(const Problem& problem);

  /// The workspace that a gradient may take: the operands' size, or 32 MiB if that is more.
  static std::int64_t room_bytes(const Problem& problem);

  /// As many as fit that, beside what is taken already. 1 in any other pass.
  static int most_parts(const Problem& problem, std::int64_t taken_bytes = 0);

  /// What writing and adding the parts costs a multiprocessor, roughly.
  static double clocks(const Problem& problem, const Device& device, int parts);

  PartsJoin(const Problem& problem, int parts, Compiler& compiler);

  void launch(const void* parts, void* gradient, cudaStream_t stream, bool dependent_launch) const;

 private:
  std::int64_t pieces_;
  int parts_;
  LaunchShape shape_;
  std::shared_ptr<const Kernel> kernel_;
};

}  // namespace convtune
