#include "kernels/steps/join_parts.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kPartsThreads = 256;
constexpr int kPartsPieceBytes = 16;

int part_element_bytes(const Problem& problem) { return std::max(element_bytes(problem.dtype), 4); }

std::int64_t parts_piece(const Problem& problem) {
  return std::gcd(problem.w_elements(), kPartsPieceBytes / part_element_bytes(problem));
}

/// A thread's loads go four at a time, so it should have few.
int part_slices(int parts) {
  return static_cast<int>(std::clamp(std::bit_floor(static_cast<unsigned>(parts) / 4), 1U, 32U));
}

}  // namespace

std::string PartsJoin::source(const Problem& problem, int parts) {
  return element_definition(problem.dtype) +
         constants_definition(
             "Layout", {{"threads", kPartsThreads}, {"width", parts_piece(problem)}, {"slices", part_slices(parts)}}) +
         include_line(kFile);
}

std::int64_t PartsJoin::part_bytes(const Problem& problem) {
  return problem.w_elements() * part_element_bytes(problem);
}

std::int64_t PartsJoin::room_bytes(const Problem& problem) {
  return std::max(problem.x_bytes() + problem.w_bytes() + problem.y_bytes(), std::int64_t{32} << 20);
}

int PartsJoin::most_parts(const Problem& problem, std::int64_t taken_bytes) {
  if (problem.pass != Pass::wgrad) return 1;
  const std::int64_t room = room_bytes(problem) - taken_bytes;
  return static_cast<int>(std::clamp<std::int64_t>(room / part_bytes(problem), 1, kMostParts));
}

double PartsJoin::clocks(const Problem& problem, const Device& device, int parts) {
  constexpr double launch_clocks = 2500;
  constexpr double bytes_per_clock = 20;  // through the L2
  if (parts == 1) return 0;
  return launch_clocks +
         2.0 * parts * static_cast<double>(part_bytes(problem)) / (bytes_per_clock * device.multiprocessors);
}

PartsJoin::PartsJoin(const Problem& problem, int parts, Compiler& compiler)
    : pieces_(problem.w_elements() / parts_piece(problem)),
      parts_(parts),
      shape_{.grid = static_cast<unsigned>(ceil_div(pieces_, kPartsThreads / part_slices(parts))),
             .threads = kPartsThreads,
             .shared_bytes = kPartsThreads * kPartsPieceBytes},
      kernel_(compiler.kernel(source(problem, parts), shape_.shared_bytes)) {}

void PartsJoin::launch(const void* parts, void* gradient, cudaStream_t stream, bool dependent_launch) const {
  LaunchShape shape = shape_;
  shape.dependent_launch = dependent_launch;
  kernel_->launch(shape, stream, parts, gradient, pieces_, parts_);
}

}  // namespace convtune
