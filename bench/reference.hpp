// The fp64 reference of every pass. Like task.hpp it is built for both devices, and shares no code with any candidate.
#pragma once

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): NVRTC has these functions in no namespace
#endif

namespace convtune {

using Count = long long;

struct Span {
  Count size, taps, outputs, pad, stride, dilation;
};

struct View {
  const void* data;
  Count channels;
  Count positions;
  Count pitch;  ///< the channels of the whole tensor, of which it may be a slice
  bool channels_last;

  Count outer_step() const { return pitch * positions; }
  Count channel_step() const { return channels_last ? 1 : positions; }
  Count position_step() const { return channels_last ? pitch : 1; }
  Count at(Count outer, Count channel, Count position) const {
    return outer * outer_step() + channel * channel_step() + position * position_step();
  }
};

/// An activation.
struct Curve {
  enum class Kind { none, relu, relu6, silu, gelu, leakyrelu, hardswish, hardsigmoid, sigmoid, tanh, gelutanh };

  Kind kind;
  double slope;

  double at(double x) const {
    const double ramp = x <= -3 ? 0 : x >= 3 ? 1 : (x + 3) / 6;
    if (kind == Kind::hardsigmoid) return ramp;
    if (kind == Kind::hardswish) return x * ramp;
    if (kind == Kind::sigmoid) return 1 / (1 + exp(-x));
    if (kind == Kind::silu) return x / (1 + exp(-x));
    if (kind == Kind::tanh) return tanh(x);
    if (kind == Kind::gelu) return x / 2 * erfc(-x / sqrt(2.0));
    if (kind == Kind::gelutanh) return x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
    if (kind == Kind::leakyrelu) return x > 0 ? x : slope * x;
    if (kind != Kind::none && x < 0) return 0;
    return kind == Kind::relu6 && x > 6 ? 6 : x;
  }
};

/// The pixels of the output that have a reference, each with all of its channels. A filter's pixels are its taps.
struct PixelList {
  const Count* listed;  ///< null for all of them
  Count count;

  Count at(Count place) const { return listed != nullptr ? listed[place] : place; }
};

/// One item of work is this many channels of one pixel, which share their loads of the other factor...
constexpr int kReferenceChannels = 8;
/// ...and, in a weight gradient, whose sums are few and long, this many positions of `y`.
constexpr Count kReferencePositions = 1024;

struct Reference {
  enum class Of { y, x, w };

  Of of;
  Count n, groups;
  Span d, h, w;
  View x, filter, y;
  const void* scale;  ///< or null, as may be the next five
  const void* bias;
  View residual;
  const void* tensor_scale;
  const void* residual_scale;
  const void* output_scale;
  bool is_bias_wide;
  bool residual_last;
  Curve activation;
  PixelList pixels;
  /// Must start as zeros, and take the sums before their epilogue. They have the output's order of pixels and channels,
  /// so that comparing reads in sequence.
  double* values;

  const View& output() const { return of == Of::y ? y : of == Of::x ? x : filter; }
  Count output_groups() const { return of == Of::w ? 1 : groups; }
  Count group_channels() const { return output().channels / output_groups(); }
  Count group_blocks() const { return (group_channels() + kReferenceChannels - 1) / kReferenceChannels; }
  Count slices() const { return of == Of::w ? (y.positions + kReferencePositions - 1) / kReferencePositions : 1; }
  Count items() const { return pixels.count * output_groups() * group_blocks() * slices(); }
  Count value_count() const { return pixels.count * output().channels; }
};

/// The input coordinate under an output's tap, or -1 in the padding.
inline Count input_under(const Span& span, Count output, Count tap) {
  const Count input = output * span.stride - span.pad + tap * span.dilation;
  return input >= 0 && input < span.size ? input : -1;
}

/// The output coordinate whose tap lies on an input, or -1.
inline Count output_over(const Span& span, Count input, Count tap) {
  const Count start = input + span.pad - tap * span.dilation;
  return start >= 0 && start % span.stride == 0 && start / span.stride < span.outputs ? start / span.stride : -1;
}

struct Coordinates {
  Count d, h, w;

  Coordinates(Count position, Count height, Count width)
      : d(position / width / height), h(position / width % height), w(position % width) {}
};

/// Sums for neighbouring channels of the output: sums[i] += shared[j] * own[j][i].
template <class Access>
struct ChannelSums {
  struct Run {
    const void* data;
    Count first;
    Count step;
  };

  Count channels;
  double sums[kReferenceChannels] = {};

  void add(Count length, const Run& shared, const Run& own, Count channel_step) {
    if (channels == 1) {  // as in a depthwise layer, where the other seven would take most of the time
      for (Count j = 0; j < length; ++j)
        sums[0] += Access::load(shared.data, shared.first + j * shared.step) *
                   Access::load(own.data, own.first + j * own.step);
      return;
    }
    for (Count j = 0; j < length; ++j) {
      const double factor = Access::load(shared.data, shared.first + j * shared.step);
      for (int i = 0; i < kReferenceChannels; ++i) {
        if (i < channels) sums[i] += factor * Access::load(own.data, own.first + j * own.step + i * channel_step);
      }
    }
  }
};

/// Calls visit(tap, position) for each tap that joins `position` to one in the other of `x` and `y`.
template <class Visit>
void for_joined_taps(const Reference& r, Count position, Visit visit) {
  const bool from_y = r.of == Reference::Of::y;
  const auto own = [&](const Span& span) { return from_y ? span.outputs : span.size; };
  const auto other = [&](const Span& span) { return from_y ? span.size : span.outputs; };
  const auto across = [&](const Span& span, Count coordinate, Count tap) {
    return from_y ? input_under(span, coordinate, tap) : output_over(span, coordinate, tap);
  };
  const Coordinates at(position, own(r.h), own(r.w));
  for (Count row = 0; row < r.d.taps * r.h.taps; ++row) {
    const Count d = across(r.d, at.d, row / r.h.taps);
    const Count h = across(r.h, at.h, row % r.h.taps);
    if (d < 0 || h < 0) continue;
    for (Count tap = 0; tap < r.w.taps; ++tap) {
      const Count w = across(r.w, at.w, tap);
      if (w >= 0) visit(row * r.w.taps + tap, (d * other(r.h) + h) * other(r.w) + w);
    }
  }
}

/// The forward pass, where a row of taps is a longer run than a group's channels.
template <class Access>
void sum_rows_of_taps(const Reference& r, Count image, Count k, Count position, ChannelSums<Access>& sums) {
  const Coordinates at(position, r.h.outputs, r.w.outputs);
  const Count first_channel = k / (r.y.channels / r.groups) * r.filter.channels;
  Count first = 0;
  Count end = r.w.taps;
  while (first < end && input_under(r.w, at.w, first) < 0) ++first;
  while (first < end && input_under(r.w, at.w, end - 1) < 0) --end;
  for (Count plane_tap = 0; plane_tap < r.d.taps; ++plane_tap) {
    for (Count row_tap = 0; row_tap < r.h.taps; ++row_tap) {
      const Count d = input_under(r.d, at.d, plane_tap);
      const Count h = input_under(r.h, at.h, row_tap);
      if (d < 0 || h < 0) continue;
      const Count under = (d * r.h.size + h) * r.w.size + input_under(r.w, at.w, first);
      const Count tap = (plane_tap * r.h.taps + row_tap) * r.w.taps + first;
      for (Count c = 0; c < r.filter.channels; ++c) {
        sums.add(end - first, {r.x.data, r.x.at(image, first_channel + c, under), r.w.dilation * r.x.position_step()},
                 {r.filter.data, r.filter.at(k, c, tap), r.filter.position_step()}, r.filter.outer_step());
      }
    }
  }
}

template <class Access>
void sum_weight_gradient(const Reference& r, Count k, Count c, Count tap, Count slice, ChannelSums<Access>& sums) {
  const Coordinates taps(tap, r.h.taps, r.w.taps);
  const Count channel = k / (r.y.channels / r.groups) * r.filter.channels + c;
  for (Count i = slice * kReferencePositions; i < (slice + 1) * kReferencePositions && i < r.y.positions; ++i) {
    const Coordinates at(i, r.h.outputs, r.w.outputs);
    const Count d = input_under(r.d, at.d, taps.d);
    const Count h = input_under(r.h, at.h, taps.h);
    const Count w = input_under(r.w, at.w, taps.w);
    if (d < 0 || h < 0 || w < 0) continue;
    sums.add(r.n, {r.y.data, r.y.at(0, k, i), r.y.outer_step()},
             {r.x.data, r.x.at(0, channel, (d * r.h.size + h) * r.w.size + w), r.x.outer_step()}, r.x.channel_step());
  }
}

/// Where in the output one of the values belongs.
struct OutputPlace {
  Count outer, channel, position;

  OutputPlace(const Reference& r, Count value) {
    const View& output = r.output();
    const Count pixel = r.pixels.at(output.channels_last ? value / output.channels : value % r.pixels.count);
    outer = pixel / output.positions;
    channel = output.channels_last ? value % output.channels : value / r.pixels.count;
    position = pixel % output.positions;
  }

  Count in(const View& view) const { return view.at(outer, channel, position); }
};

/// One item is one value. `Access` is that of the output's type.
template <class Access>
void apply_epilogue(const Reference& r, Count item) {
  const OutputPlace place(r, item);
  const auto factor = [](const void* scale, Count i) { return scale != nullptr ? Access::load_wide(scale, i) : 1; };
  double sum = r.values[item] * factor(r.tensor_scale, 0) * factor(r.scale, place.channel);
  if (r.bias != nullptr)
    sum += r.is_bias_wide ? Access::load_wide(r.bias, place.channel) : Access::load(r.bias, place.channel);
  double residual = 0;
  if (r.residual.data != nullptr)
    residual = Access::load(r.residual.data, place.in(r.residual)) * factor(r.residual_scale, 0);
  sum = r.residual_last ? r.activation.at(sum) + residual : r.activation.at(sum + residual);
  r.values[item] = sum * factor(r.output_scale, 0);
}

template <class Access>
void compute_reference(const Reference& r, Count item) {
  const View& output = r.output();
  const Count place = item % r.pixels.count;
  const Count block = item / r.pixels.count / r.slices();
  const Count group = block / r.group_blocks();
  const Count in_group = block % r.group_blocks() * kReferenceChannels;
  const Count channel = group * r.group_channels() + in_group;
  const Count outer = r.pixels.at(place) / output.positions;
  const Count position = r.pixels.at(place) % output.positions;
  const Count group_c = r.filter.channels;
  const Count group_k = r.y.channels / r.groups;

  ChannelSums<Access> sums{r.group_channels() - in_group};
  if (r.of == Reference::Of::y && group_c < r.w.taps) {
    sum_rows_of_taps(r, outer, channel, position, sums);
  } else if (r.of == Reference::Of::y) {
    for_joined_taps(r, position, [&](Count tap, Count under) {
      sums.add(group_c, {r.x.data, r.x.at(outer, group * group_c, under), r.x.channel_step()},
               {r.filter.data, r.filter.at(channel, 0, tap), r.filter.channel_step()}, r.filter.outer_step());
    });
  } else if (r.of == Reference::Of::x) {
    for_joined_taps(r, position, [&](Count tap, Count over) {
      sums.add(group_k, {r.y.data, r.y.at(outer, group * group_k, over), r.y.channel_step()},
               {r.filter.data, r.filter.at(group * group_k, in_group, tap), r.filter.outer_step()},
               r.filter.channel_step());
    });
  } else {
    sum_weight_gradient(r, outer, channel, position, item / r.pixels.count % r.slices(), sums);
  }
  for (int i = 0; i < kReferenceChannels; ++i) {
    if (i >= sums.channels) continue;
    const Count own = channel + i;
    Access::add(r.values + (output.channels_last ? place * output.channels + own : own * r.pixels.count + place),
                sums.sums[i]);
  }
}

}  // namespace convtune
