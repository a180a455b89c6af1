// The verifier's work on tensors, element by element: filling, the fp64 reference, and comparing. The host compiler
// builds this file for the CPU device and NVRTC builds it for the GPU, so tests with no GPU run the same arithmetic. It
// includes nothing, and shares no code with any candidate.
#pragma once

namespace convtune {

using Count = long long;
using Bits = unsigned long long;

struct Geometry {
  Count n, c, h, w, k, r, s, p, q;
  Count pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, groups;
  bool channels_last;
};

/// Values that depend only on the seed and the index, so they can be made again to see whether they were changed.
struct Pattern {
  Bits seed;
  double largest;  ///< uniform in [-largest, largest]
  bool whole;      ///< whole numbers other than 0...
  double density;  ///< ...in this share of the places, and 0 in the rest
};

/// The output pixels that have a reference, each with all of its channels.
struct PixelList {
  const Count* listed;  ///< null for all of them
  Count count;
};

struct Task {
  enum class Kind {
    fill,            ///< tensor <- pattern
    find_altered,    ///< where tensor differs from pattern
    find_not_byte,   ///< where tensor's bytes differ from `byte`
    find_unwritten,  ///< where tensor is not finite
    reference,       ///< reference <- x, w
    compare,         ///< where tensor is further from reference than `bound`
  };

  Kind kind;
  Count items;
  void* tensor;
  Pattern pattern;
  unsigned char byte;
  Geometry geometry;
  PixelList pixels;
  const void* x;
  const void* w;
  double* reference;
  double typical;  ///< the size of a typical output, which errors are measured against
  double bound;
};

inline Task fill_task(const void* tensor, Count items, const Pattern& pattern) {
  Task task{};
  task.kind = Task::Kind::fill;
  task.items = items;
  task.tensor = const_cast<void*>(tensor);
  task.pattern = pattern;
  return task;
}

struct Findings {
  Bits count = 0;
  Bits first = ~Bits{0};  ///< the lowest index found
  double worst_error = 0;

  void add(Count index) {
    ++count;
    first = static_cast<Bits>(index) < first ? static_cast<Bits>(index) : first;
  }
};

/// One item of the reference is this many channels of one pixel, which share their loads of the input.
constexpr int kReferenceChannels = 8;

inline Bits scrambled(Bits value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

inline double pattern_value(const Pattern& pattern, Count index) {
  const Bits bits = scrambled(scrambled(pattern.seed) + static_cast<Bits>(index) * 0x9e3779b97f4a7c15);
  const double unit = static_cast<double>(bits >> 11) * 0x1p-53;
  if (!pattern.whole) return (2 * unit - 1) * pattern.largest;
  if (unit >= pattern.density) return 0;
  const unsigned size = 1 + static_cast<unsigned>(bits >> 1 & 1023) % static_cast<unsigned>(pattern.largest);
  return (bits & 1) != 0 ? size : -static_cast<double>(size);
}

inline double magnitude(double value) { return value < 0 ? -value : value; }
inline bool is_finite(double value) { return value - value == 0; }  // NOLINT(misc-redundant-expression)

inline Count output_index(const Geometry& g, Count pixel, Count channel) {
  const Count image_pixels = g.p * g.q;
  return g.channels_last ? pixel * g.k + channel
                         : (pixel / image_pixels * g.k + channel) * image_pixels + pixel % image_pixels;
}

/// The reference has the output's order of pixels and channels, so that comparing reads both in sequence.
inline Count reference_index(const Task& task, Count place, Count channel) {
  return task.geometry.channels_last ? place * task.geometry.k + channel : channel * task.pixels.count + place;
}

inline Count listed_pixel(const PixelList& pixels, Count place) {
  return pixels.listed != nullptr ? pixels.listed[place] : place;
}

inline Count reference_blocks_per_group(const Geometry& g) {
  return (g.k / g.groups + kReferenceChannels - 1) / kReferenceChannels;
}

/// Adds one tap's products. `x` and `w` index the tap's first input channel, in the first output channel's filter.
template <class Access>
void add_tap(const Task& task, Count x, Count w, Count channels, double (&sums)[kReferenceChannels]) {
  const Geometry& g = task.geometry;
  const Count group_c = g.c / g.groups;
  for (Count c = 0; c < group_c; ++c) {
    const double input = Access::load(task.x, x + c * (g.channels_last ? 1 : g.h * g.w));
    const Count weight = w + c * (g.channels_last ? 1 : g.r * g.s);
    for (int i = 0; i < kReferenceChannels; ++i) {
      if (i < channels) sums[i] += input * Access::load(task.w, weight + i * group_c * g.r * g.s);
    }
  }
}

template <class Access>
void compute_reference(const Task& task, Count item) {
  const Geometry& g = task.geometry;
  const Count group_c = g.c / g.groups;
  const Count group_k = g.k / g.groups;
  const Count place = item % task.pixels.count;
  const Count block = item / task.pixels.count;
  const Count group = block / reference_blocks_per_group(g);
  const Count k = group * group_k + block % reference_blocks_per_group(g) * kReferenceChannels;
  const Count channels = (group + 1) * group_k - k;
  const Count pixel = listed_pixel(task.pixels, place);
  const Count n = pixel / (g.p * g.q);
  const Count top = pixel / g.q % g.p * g.stride_h - g.pad_h;
  const Count left = pixel % g.q * g.stride_w - g.pad_w;

  double sums[kReferenceChannels] = {};
  for (Count r = 0; r < g.r; ++r) {
    for (Count s = 0; s < g.s; ++s) {
      const Count h = top + r * g.dilation_h;
      const Count w = left + s * g.dilation_w;
      if (h < 0 || h >= g.h || w < 0 || w >= g.w) continue;
      if (g.channels_last) {
        add_tap<Access>(task, ((n * g.h + h) * g.w + w) * g.c + group * group_c, ((k * g.r + r) * g.s + s) * group_c,
                        channels, sums);
      } else {
        add_tap<Access>(task, ((n * g.c + group * group_c) * g.h + h) * g.w + w, (k * group_c * g.r + r) * g.s + s,
                        channels, sums);
      }
    }
  }
  for (int i = 0; i < kReferenceChannels; ++i) {
    if (i < channels) task.reference[reference_index(task, place, k + i)] = sums[i];
  }
}

template <class Access>
void compare_element(const Task& task, Count item, Findings& findings) {
  const Geometry& g = task.geometry;
  const Count place = g.channels_last ? item / g.k : item % task.pixels.count;
  const Count channel = g.channels_last ? item % g.k : item / task.pixels.count;
  const Count index = output_index(g, listed_pixel(task.pixels, place), channel);
  const double expected = task.reference[item];
  const double error = magnitude(Access::load(task.tensor, index) - expected) / (magnitude(expected) + task.typical);
  if (!(error <= task.bound)) findings.add(index);
  if (is_finite(error) && error > findings.worst_error) findings.worst_error = error;
}

/// `Access` loads and stores elements of the problem's type as doubles.
template <class Access>
void run_item(const Task& task, Count item, Findings& findings) {
  switch (task.kind) {
    case Task::Kind::fill:
      Access::store(task.tensor, item, pattern_value(task.pattern, item));
      break;
    case Task::Kind::find_altered:
      if (Access::load(task.tensor, item) != Access::round(pattern_value(task.pattern, item))) findings.add(item);
      break;
    case Task::Kind::find_not_byte:
      if (static_cast<const unsigned char*>(task.tensor)[item] != task.byte) findings.add(item);
      break;
    case Task::Kind::find_unwritten:
      if (!is_finite(Access::load(task.tensor, item))) findings.add(item);
      break;
    case Task::Kind::reference:
      compute_reference<Access>(task, item);
      break;
    case Task::Kind::compare:
      compare_element<Access>(task, item, findings);
      break;
  }
}

}  // namespace convtune
