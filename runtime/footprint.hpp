// The bytes that an operand takes, which for a slice of channels have gaps.
#pragma once

#include "core/tensors.hpp"

namespace convtune {

/// Runs that count bytes.
struct Footprint : Runs {
  static Footprint of(const Problem& problem, Tensor tensor);
  static Footprint packed(std::int64_t bytes) { return {{1, bytes, bytes}}; }

  /// Enqueues a copy of the runs, which neither reads nor writes the gaps.
  void copy_on_gpu(void* target, const void* source, CUstream_st* stream) const;
};

/// An operand in its place.
struct Occupied {
  const char* name;
  const void* start;
  Footprint footprint;

  /// Whether the two share a byte. Slices of tensors of different widths are taken to, if they interleave at all.
  bool overlaps(const Occupied& other) const;
};

}  // namespace convtune
