#include "kernels/steps/rearrange.hpp"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "core/error.hpp"
#include "kernels/source.hpp"

namespace convtune {
namespace {

constexpr int kRearrangeThreads = 256;
constexpr std::int64_t kMovedTileElements = 4096;

std::int64_t widest_aligned(DataType type, std::initializer_list<std::int64_t> steps) {
  return std::accumulate(steps.begin(), steps.end(), std::int64_t{16 / element_bytes(type)},
                         [](auto a, auto b) { return std::gcd(a, b); });
}

struct MovedTile {
  MoveWay way = MoveWay::plain;
  std::int64_t load_width = 1;
  std::int64_t rows;
  std::int64_t columns;

  std::int64_t store_width;

  MovedTile(DataType type, const Rearrangement& whole) {
    const MoveGeometry move = whole.pattern.value_or(whole.geometry);
    store_width = widest_aligned(type, {move.columns, move.target_item, move.target_part, move.target_row});
    const auto covering = [](std::int64_t size) {
      return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(size)));
    };
    // Powers of two, and square where both sides are long.
    rows = std::min(covering(move.rows), std::max<std::int64_t>(64, kMovedTileElements / covering(move.columns)));
    columns = std::min(covering(move.columns), kMovedTileElements / rows);
    if (move.source_column == 1 || (move.source_row != 1 && move.line_rows == 0)) return;
    way = MoveWay::turned;
    if (move.line_rows != 0) return;
    load_width =
        widest_aligned(type, {move.rows, move.source_first, move.source_item, move.source_part, move.source_column});
    const std::int64_t flat_width = widest_aligned(type, {move.source_first, move.source_item, move.source_part,
                                                          move.source_columns * move.rows, columns * move.rows});
    if (move.source_column != move.rows || rows < move.rows || flat_width < 4 * load_width) return;
    way = MoveWay::flat;
    load_width = flat_width;
    rows = move.rows;
  }
};

Constants move_constants(DataType type, const Rearrangement& whole) {
  const MoveGeometry& move = whole.geometry;
  const MovedTile tile(type, whole);
  Constants constants{
      {"any_size", whole.pattern.has_value()}, {"has_lines", move.line_rows != 0},  {"tile_rows", tile.rows},
      {"tile_columns", tile.columns},          {"way", static_cast<int>(tile.way)}, {"load_width", tile.load_width},
      {"store_width", tile.store_width}};
  if (whole.pattern) return constants;
  constants.insert(constants.end(), {{"parts", move.parts},
                                     {"rows", move.rows},
                                     {"columns", move.columns},
                                     {"source_columns", move.source_columns},
                                     {"source_first", move.source_first},
                                     {"source_item", move.source_item},
                                     {"source_part", move.source_part},
                                     {"source_row", move.source_row},
                                     {"source_column", move.source_column},
                                     {"line_rows", move.line_rows},
                                     {"source_line", move.source_line},
                                     {"target_item", move.target_item},
                                     {"target_part", move.target_part},
                                     {"target_row", move.target_row}});
  return constants;
}

}  // namespace

MoveGeometry to_channels_last(const TensorShape& shape, Layout from, std::int64_t groups, std::int64_t group_channels) {
  const std::int64_t own = shape.channels / groups;
  return {.items = shape.outer,
          .parts = groups,
          .rows = shape.positions(),
          .columns = group_channels,
          .source_columns = own,
          .source_item = shape.offset(from, 1, 0, 0),
          .source_part = shape.offset(from, 0, own, 0),
          .source_row = shape.offset(from, 0, 0, 1),
          .source_column = shape.offset(from, 0, 1, 0),
          .target_item = shape.positions() * groups * group_channels,
          .target_part = group_channels,
          .target_row = groups * group_channels};
}

MoveGeometry at_strides(MoveGeometry move, const Problem& problem) {
  move.rows = problem.p() * problem.q();
  move.line_rows = problem.q();
  move.source_line = problem.h.stride * problem.w.size;
  move.source_row = problem.w.stride;
  move.target_item = move.rows * move.target_row;
  return move;
}

MoveGeometry to_channels_first(const TensorShape& shape) {
  MoveGeometry move =
      to_channels_last({shape.outer, shape.positions(), {1, 1, shape.channels}}, Layout::nchw, 1, shape.positions());
  move.target_item = shape.offset(Layout::nchw, 1, 0, 0);
  return move;
}

MoveGeometry to_flipped_filter(const Problem& problem) {
  const std::int64_t c = problem.group_c();
  const std::int64_t k = problem.group_k();
  const std::int64_t taps = problem.depth() / c;
  const std::int64_t group = k * c * taps;
  // Each is: the five counts, the source's four steps, the target's three, and the source's first.
  if (c * k == 1) return {1, 1, problem.groups, taps, taps, 0, 0, taps, -1, 0, 0, taps, taps - 1};
  if (problem.layout == Layout::nhwc || taps == 1)
    return {problem.groups, taps, c, k, k, group, -c, 1, taps * c, group, k, taps * k, (taps - 1) * c};
  return {problem.groups, c, k, taps, taps, group, taps, c * taps, -1, group, k * taps, taps, taps - 1};
}

std::string RearrangeStep::source(DataType type, const Rearrangements& all) {
  std::string text = element_definition(type) + fmt::format("constexpr int kThreads = {};\n", kRearrangeThreads);
  std::string names;
  for (int number = 0; const Rearrangement& move : all) {
    const std::string name = fmt::format("Move{}", number++);
    text += constants_definition(name, move_constants(type, move));
    names += (names.empty() ? "" : ", ") + name;
  }
  return text + "#define MOVES " + names + "\n" + include_line(kFile);
}

std::int64_t RearrangeStep::target_bytes(DataType type, const Rearrangements& all) {
  std::int64_t bytes = 0;
  for (const Rearrangement& whole : all) {
    const MoveGeometry& move = whole.geometry;
    bytes += round_up(move.items * move.parts * move.rows * move.columns * element_bytes(type), kWorkspacePartBytes);
  }
  return bytes;
}

RearrangeStep::RearrangeStep(DataType type, const Rearrangements& all, Compiler& compiler)
    : shape_{.threads = kRearrangeThreads, .shared_bytes = static_cast<int>(kMovedTileElements) * element_bytes(type)},
      kernel_(compiler.kernel(source(type, all), shape_.shared_bytes)) {
  std::int64_t blocks = 0;
  for (const Rearrangement& whole : all) {
    const MoveGeometry& move = whole.geometry;
    const MovedTile tile(type, whole);
    const std::int64_t tiles =
        move.items * move.parts * ceil_div(move.rows, tile.rows) * ceil_div(move.columns, tile.columns);
    tasks_.at[parts_.size()] = {.tiles = static_cast<unsigned>(tiles), .geometry = move};
    parts_.push_back({whole.tensor, target_bytes_});
    target_bytes_ += target_bytes(type, {whole});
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
  MoveTasks tasks = tasks_;
  for (MoveTask* task = tasks.at; const Part& part : parts_) {
    task->source = pointer_to(from, part.tensor);
    task++->target = pointer_to(to, part.tensor);
  }
  LaunchShape shape = shape_;
  shape.dependent_launch = dependent_launch;
  kernel_->launch(shape, stream, tasks);
}

}  // namespace convtune
