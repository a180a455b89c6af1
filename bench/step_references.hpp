// The references of the prologue and the statistics. They are built for both devices, as reference.hpp is.
#pragma once

#include "bench/reference.hpp"

namespace convtune {

/// Makes the tensor that the filter meets. One item is one of its elements.
struct PrologueReference {
  struct Repeat {
    Count size;  ///< in `from`
    Count times;
  };

  View from;
  View to;  ///< packed
  Repeat d, h, w;
  const void* scale;  ///< null if there is no shift either
  const void* shift;
  Count image_step;  ///< in those two
  Curve activation;
};

template <class Access>
void compute_prologue(const PrologueReference& r, Count item) {
  const Count image = item / r.to.outer_step();
  const Count channel = item / r.to.channel_step() % r.to.channels;
  const Count position = (r.to.channels_last ? item / r.to.channels : item) % r.to.positions;
  const Coordinates at(position, r.h.size * r.h.times, r.w.size * r.w.times);
  const Count source = (at.d / r.d.times * r.h.size + at.h / r.h.times) * r.w.size + at.w / r.w.times;
  double value = Access::load(r.from.data, r.from.at(image, channel, source));
  if (r.scale != nullptr) {
    const Count own = image * r.image_step + channel;
    value = value * Access::load_wide(r.scale, own) + Access::load_wide(r.shift, own);
  }
  Access::store(const_cast<void*>(r.to.data), item, r.activation.at(value));
}

/// The statistics of the output that a plan has stored, in two passes. One item is some pixels of one channel.
struct StatisticsReference {
  static constexpr Count kItemPixels = 256;

  View output;
  Count rows;        ///< 1, or one for each image
  Count row_pixels;  ///< that one mean is taken over
  double* sums;      ///< laid out as the plan's statistics. They must start as zeros
  const void* given;
  double rounding;  ///< of the type that the plan's are in

  Count count() const { return rows * output.channels; }
  Count items() const { return count() * ((row_pixels + kItemPixels - 1) / kItemPixels); }
};

/// For the means, or once they are there, for the variances.
template <class Access>
void add_to_statistics(const StatisticsReference& r, bool has_means, Count item) {
  const Count own = item % r.count();
  const Count first = item / r.count() * StatisticsReference::kItemPixels;
  const double mean = has_means ? r.sums[own] / static_cast<double>(r.row_pixels) : 0;
  double sum = 0;
  for (Count i = first; i < first + StatisticsReference::kItemPixels && i < r.row_pixels; ++i) {
    const Count pixel = own / r.output.channels * r.row_pixels + i;
    const Count index = r.output.at(pixel / r.output.positions, own % r.output.channels, pixel % r.output.positions);
    const double value = Access::load(r.output.data, index);
    sum += has_means ? (value - mean) * (value - mean) : value;
  }
  Access::add(r.sums + own + (has_means ? r.count() : 0), sum);
}

/// The variance may lose accuracy in step with the mean over the deviation. Summing squares loses it in step with the
/// square of that, and fails this.
template <class Access>
bool is_statistic_right(const StatisticsReference& r, Count index) {
  constexpr double underflow = 0x1p-100;
  const double mean = r.sums[index % r.count()] / static_cast<double>(r.row_pixels);
  const double variance = r.sums[index % r.count() + r.count()] / static_cast<double>(r.row_pixels);
  const double given = Access::load_wide(r.given, index);
  const double drift = 16 * r.rounding * fabs(mean);
  if (index < r.count()) return fabs(given - mean) <= drift + 256 * r.rounding * sqrt(variance) + underflow;
  const double allowed = 512 * r.rounding * variance + drift * (sqrt(variance) + drift) + underflow;
  return given >= 0 && fabs(given - variance) <= allowed;
}

}  // namespace convtune
