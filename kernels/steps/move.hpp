// The arguments of rearrange.cuh. The host compiler and NVRTC both build this file.
#pragma once

namespace convtune {

/// How a block reads its tile: as the target lies, turned through shared memory, or as one run.
enum class MoveWay { plain, turned, flat };

/// For every item, part, row and column:
///   target[item * target_item + part * target_part + row * target_row + column] =
///       column < source_columns ? source[source_first + item * source_item + ... + column * source_column] : 0
struct MoveGeometry {
  long long items, parts, rows, columns;
  long long source_columns;
  long long source_item, source_part, source_row, source_column;
  long long target_item, target_part, target_row;
  long long source_first;
  /// If not 0, the source has its rows in lines of this many, which start `source_line` apart.
  long long line_rows;
  long long source_line;
};

struct MoveTask {
  const void* source;
  void* target;
  unsigned tiles;
  MoveGeometry geometry;  ///< read only where the kernel is for any size
};

struct MoveTasks {
  MoveTask at[3];
};

}  // namespace convtune
