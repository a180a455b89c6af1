#include "kernels/steps/statistics.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kJoinThreads = 128;
constexpr int kStatisticsThreads = 256;
constexpr int kStatisticsLoads = 8;
// With their loads, enough to keep the memory busy. More would only give the join more parts.
constexpr int kStatisticsBlocksPerMultiprocessor = 2;

int moments_bytes(DataType type) {
  return type == DataType::fp64 ? sizeof(MomentsOf<double>) : sizeof(MomentsOf<float>);
}

std::int64_t statistics_rows(const Problem& problem) { return shape_of(problem, Tensor::statistics).outer / 2; }

std::int64_t pixels_of_a_mean(const Problem& problem) {
  return shape_of(problem, output_of(problem.pass)).pixels() / statistics_rows(problem);
}

unsigned checked_statistics_grid(std::int64_t blocks) {
  if (blocks >= std::int64_t{1} << 31) throw Unsupported("there are too many statistics for one launch");
  return static_cast<unsigned>(blocks);
}

/// A block of the first stage takes `lanes` pieces of `width` channels.
struct StatisticsBlock {
  TensorShape output;
  int width = 1;
  int lanes = 1;
  int shared_bytes;

  explicit StatisticsBlock(const Problem& problem) : output(shape_of(problem, output_of(problem.pass))) {
    if (problem.layout == Layout::nhwc) {
      width = static_cast<int>(
          std::gcd(std::gcd(output.channels, output.pitch()), 16 / element_bytes(problem.output_type())));
      const auto covering = std::bit_ceil(static_cast<unsigned>(output.channels / width));
      lanes = std::min({static_cast<int>(covering), 128 / (width * element_bytes(problem.output_type())), 32});
    }
    shared_bytes = kStatisticsThreads / 32 * lanes * width * moments_bytes(problem.output_type());
  }

  /// The blocks that one part of every mean takes.
  std::int64_t part_blocks(const Problem& problem) const {
    return statistics_rows(problem) * ceil_div(output.channels, std::int64_t{lanes} * width);
  }

  std::int64_t parts(const Problem& problem, const Device& device) const {
    const std::int64_t filling =
        std::int64_t{kStatisticsBlocksPerMultiprocessor} * device.multiprocessors / part_blocks(problem);
    return std::clamp<std::int64_t>(
        filling, 1, ceil_div(pixels_of_a_mean(problem), std::int64_t{kStatisticsThreads} / lanes * kStatisticsLoads));
  }
};

}  // namespace

std::string StatisticsJoin::source(DataType type) {
  return element_definition(type == DataType::fp64 ? type : DataType::fp32) +
         constants_definition("Layout", {{"threads", kJoinThreads}}) + include_line(kFile);
}

StatisticsJoin::StatisticsJoin(const Problem& problem, std::int64_t parts, Compiler& compiler)
    : parts_(static_cast<unsigned>(parts)),
      lanes_(std::min(std::bit_ceil(parts_), 32U)),
      means_(statistics_rows(problem) * problem.output_channels()),
      partial_bytes_(means_ * parts * moments_bytes(problem.output_type())),
      share_(1 / static_cast<double>(pixels_of_a_mean(problem))),
      kernel_(compiler.kernel(source(problem.output_type()))) {
  checked_statistics_grid(ceil_div(means_ * lanes_, kJoinThreads));
}

void StatisticsJoin::launch(void* room, const Operands& operands, cudaStream_t stream, bool dependent_launch) const {
  const auto blocks = static_cast<unsigned>(ceil_div(means_ * lanes_, kJoinThreads));
  kernel_->launch({.grid = blocks, .threads = kJoinThreads, .dependent_launch = dependent_launch}, stream,
                  partials_in(room), operands.statistics, means_, lanes_, share_);
}

std::string StatisticsStep::source(const Problem& problem) {
  const StatisticsBlock block(problem);
  return element_definition(problem.output_type()) +
         index_definition(static_cast<double>(block.output.pixels() * block.output.pitch())) +
         fixed_definition({}, true) +
         constants_definition("Layout", {{"threads", kStatisticsThreads},
                                         {"loads", kStatisticsLoads},
                                         {"channels_last", problem.layout == Layout::nhwc},
                                         {"by_image", problem.epilogue.statistics == Per::image},
                                         {"channels", block.output.channels},
                                         {"pitch", block.output.pitch()},
                                         {"width", block.width},
                                         {"lanes", block.lanes},
                                         {"shared_bytes", block.shared_bytes}}) +
         include_line(kFile);
}

StatisticsStep::StatisticsStep(const Problem& problem, const Device& device, Compiler& compiler)
    : output_(output_of(problem.pass)),
      sizes_(kernel_sizes(shape_of(problem, output_), shape_of(problem, output_))),
      join_(problem, StatisticsBlock(problem).parts(problem, device), compiler) {
  const StatisticsBlock block(problem);
  shape_ = {.grid = checked_statistics_grid(block.part_blocks(problem) * block.parts(problem, device)),
            .threads = kStatisticsThreads,
            .shared_bytes = block.shared_bytes};
  kernel_ = compiler.kernel(source(problem), block.shared_bytes);
}

void StatisticsStep::launch(void* room, const Operands& operands, cudaStream_t stream, bool dependent_launch) const {
  LaunchShape shape = shape_;
  shape.dependent_launch = dependent_launch;
  kernel_->launch(shape, stream, pointer_to(operands, output_), sizes_, join_.partials_in(room));
  join_.launch(room, operands, stream, dependent_launch);
}

}  // namespace convtune
