#include "kernels/steps/rearrange.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "kernels/family.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kRearrangeThreads = 256;
constexpr std::int64_t kMovedTileElements = 4096;

/// As `Task` in the kernel.
struct MoveTask {
  const void* source;
  void* target;
  unsigned tiles;
};

std::int64_t widest_aligned(DataType type, std::initializer_list<std::int64_t> steps) {
  return std::accumulate(steps.begin(), steps.end(), std::int64_t{16 / element_bytes(type)},
                         [](auto a, auto b) { return std::gcd(a, b); });
}

/// As `Way` in the kernel.
enum class MoveWay { plain, turned, flat };

struct MovedTile {
  MoveWay way = MoveWay::plain;
  std::int64_t load_width = 1;
  std::int64_t rows;
  std::int64_t columns;

  MovedTile(DataType type, const Rearrangement& move) {
    const auto covering = [](std::int64_t size) {
      return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
    };
    // Powers of two, and square where both sides are long.
    rows = std::min(covering(move.rows), std::max<std::int64_t>(64, kMovedTileElements / covering(move.columns)));
    columns = std::min(covering(move.columns), kMovedTileElements / rows);
    const Rearrangement::Steps& from = move.source;
    if (from.column == 1 || (from.row != 1 && move.line_rows == 0)) return;
    way = MoveWay::turned;
    if (move.line_rows != 0) return;
    load_width = widest_aligned(type, {move.rows, move.source_first, from.item, from.part, from.column});
    const std::int64_t flat_width = widest_aligned(
        type, {move.source_first, from.item, from.part, move.source_columns * move.rows, columns * move.rows});
    if (from.column != move.rows || rows < move.rows || flat_width < 4 * load_width) return;
    way = MoveWay::flat;
    load_width = flat_width;
    rows = move.rows;
  }
};

Constants move_constants(DataType type, const Rearrangement& move) {
  const auto& [items, parts, rows, columns, source_columns, source, target, source_first, line_rows, source_line] =
      move;
  const MovedTile tile(type, move);
  return {{"parts", parts},
          {"rows", rows},
          {"columns", columns},
          {"source_columns", source_columns},
          {"source_first", source_first},
          {"source_item", source.item},
          {"source_part", source.part},
          {"source_row", source.row},
          {"source_column", source.column},
          {"line_rows", line_rows},
          {"source_line", source_line},
          {"target_item", target.item},
          {"target_part", target.part},
          {"target_row", target.row},
          {"tile_rows", tile.rows},
          {"tile_columns", tile.columns},
          {"way", static_cast<int>(tile.way)},
          {"load_width", tile.load_width},
          {"store_width", widest_aligned(type, {columns, target.item, target.part, target.row})}};
}

int moved_tile_bytes(DataType type) { return static_cast<int>(kMovedTileElements) * element_bytes(type); }

}  // namespace

Rearrangement to_channels_last(const TensorShape& shape, Layout from, std::int64_t groups,
                               std::int64_t group_channels) {
  const std::int64_t own = shape.channels / groups;
  const std::int64_t positions = shape.positions();
  const auto step = [&](std::int64_t channel, std::int64_t position) {
    return shape.offset(from, 0, channel, position);
  };
  return {.items = shape.outer,
          .parts = groups,
          .rows = positions,
          .columns = group_channels,
          .source_columns = own,
          .source = {shape.channels * positions, step(own, 0), step(0, 1), step(1, 0)},
          .target = {positions * groups * group_channels, group_channels, groups * group_channels, 1}};
}

Rearrangement at_strides(Rearrangement move, const Problem& problem) {
  move.rows = problem.p() * problem.q();
  move.line_rows = problem.q();
  move.source_line = problem.h.stride * problem.w.size;
  move.source.row = problem.w.stride;
  move.target.item = move.rows * move.target.row;
  return move;
}

Rearrangement to_channels_first(const TensorShape& shape) {
  return to_channels_last({shape.outer, shape.positions(), {1, 1, shape.channels}}, Layout::nchw, 1, shape.positions());
}

Rearrangement to_flipped_filter(const Problem& problem) {
  const std::int64_t c = problem.group_c();
  const std::int64_t k = problem.group_k();
  const std::int64_t taps = problem.depth() / c;
  const std::int64_t group = k * c * taps;
  if (c * k == 1) return {1, 1, problem.groups, taps, taps, {0, 0, taps, -1}, {0, 0, taps, 1}, taps - 1};
  if (problem.layout == Layout::nhwc || taps == 1)
    return {problem.groups, taps, c, k, k, {group, -c, 1, taps * c}, {group, k, taps * k, 1}, (taps - 1) * c};
  return {problem.groups, c, k, taps, taps, {group, taps, c * taps, -1}, {group, k * taps, taps, 1}, taps - 1};
}

std::string RearrangeStep::source(DataType type, const Rearrangements& all) {
  std::string text = element_definition(type) + fmt::format("constexpr int kThreads = {};\n", kRearrangeThreads);
  std::string names;
  for (int number = 0; const auto& [tensor, move] : all) {
    const std::string name = fmt::format("Move{}", number++);
    text += constants_definition(name, move_constants(type, move));
    names += (names.empty() ? "" : ", ") + name;
  }
  return text + "#define MOVES " + names + "\n" + include_line("kernels/steps/rearrange.cuh");
}

RearrangeStep::RearrangeStep(DataType type, const Rearrangements& all, std::string cubin)
    : shape_{.threads = kRearrangeThreads, .shared_bytes = moved_tile_bytes(type)},
      kernel_(std::move(cubin), kKernelEntry, shape_.shared_bytes) {
  std::int64_t blocks = 0;
  for (const auto& [tensor, move] : all) {
    const MovedTile tile(type, move);
    const std::int64_t tiles =
        move.items * move.parts * ceil_div(move.rows, tile.rows) * ceil_div(move.columns, tile.columns);
    parts_.push_back({tensor, target_bytes_, static_cast<unsigned>(tiles)});
    target_bytes_ += round_up(move.elements() * element_bytes(type), kWorkspacePartBytes);
    blocks += tiles;
  }
  if (blocks >= std::int64_t{1} << 31) throw Unsupported("the tensors have too many small parts to rearrange");
  shape_.grid = static_cast<unsigned>(blocks);
}

Operands RearrangeStep::placed_in(void* room, Operands operands) const {
  for (const Part& part : parts_) pointer_to(operands, part.tensor) = advanced_by(room, part.offset_bytes);
  return operands;
}

void RearrangeStep::launch(const Operands& from, const Operands& to, cudaStream_t stream, bool dependent_launch) const {
  std::array<MoveTask, 3> tasks{};
  for (std::size_t i = 0; const Part& part : parts_)
    tasks.at(i++) = {pointer_to(from, part.tensor), pointer_to(to, part.tensor), part.tiles};
  LaunchShape shape = shape_;
  shape.dependent_launch = dependent_launch;
  kernel_.launch(shape, stream, tasks);
}

}  // namespace convtune
