// Winograd's F(4x4, 3x3) transforms, before and after the 36 matrix products that replace a 3x3 convolution.
//
// A thread transforms one channel of one tile of 4x4 outputs, or one channel of one filter. The transformed tensors are
// those of a 1x1 layer with 36 groups, in the problem's own layout, each of whose images is kBundle tiles.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"
#include "kernels/device/sizes.cuh"

constexpr int kBundle = Layout::bundle;

// The three matrices, for the points 0, 1, -1, 2, -2 and infinity.
struct InputTransform {
  static constexpr int kFrom = 6, kTo = 6;
  static __device__ void apply(const Sum (&d)[6], Sum (&to)[6]) {
    const Sum even = d[4] - 4 * d[2], odd = d[3] - 4 * d[1], far_even = d[4] - d[2], far_odd = 2 * (d[3] - d[1]);
    to[0] = 4 * d[0] - 5 * d[2] + d[4];
    to[1] = even + odd;
    to[2] = even - odd;
    to[3] = far_even + far_odd;
    to[4] = far_even - far_odd;
    to[5] = 4 * d[1] - 5 * d[3] + d[5];
  }
};

struct FilterTransform {
  static constexpr int kFrom = 3, kTo = 6;
  static __device__ void apply(const Sum (&g)[3], Sum (&to)[6]) {
    to[0] = g[0] * Sum(0.25);
    to[1] = (g[0] + g[2] + g[1]) * Sum(-1.0 / 6);
    to[2] = (g[0] + g[2] - g[1]) * Sum(-1.0 / 6);
    to[3] = (g[0] + 4 * g[2] + 2 * g[1]) * Sum(1.0 / 24);
    to[4] = (g[0] + 4 * g[2] - 2 * g[1]) * Sum(1.0 / 24);
    to[5] = g[2];
  }
};

struct OutputTransform {
  static constexpr int kFrom = 6, kTo = 4;
  static __device__ void apply(const Sum (&m)[6], Sum (&to)[4]) {
    const Sum even = m[1] + m[2], odd = m[1] - m[2], far_even = m[3] + m[4], far_odd = m[3] - m[4];
    to[0] = m[0] + even + far_even;
    to[1] = odd + 2 * far_odd;
    to[2] = even + 4 * far_even;
    to[3] = odd + 8 * far_odd + m[5];
  }
};

/// Applies it down the columns of load(row, column), and then along the rows.
template <class Transform, class Load>
__device__ void transform(Load load, Sum (&result)[Transform::kTo][Transform::kTo]) {
  Sum halfway[Transform::kTo][Transform::kFrom];
#pragma unroll
  for (int j = 0; j < Transform::kFrom; ++j) {
    Sum from[Transform::kFrom], to[Transform::kTo];
#pragma unroll
    for (int i = 0; i < Transform::kFrom; ++i) from[i] = load(i, j);
    Transform::apply(from, to);
#pragma unroll
    for (int i = 0; i < Transform::kTo; ++i) halfway[i][j] = to[i];
  }
#pragma unroll
  for (int i = 0; i < Transform::kTo; ++i) Transform::apply(halfway[i], result[i]);
}

/// One thread's tile and channel. Neighbouring threads are neighbours in the transformed tensor.
template <int kChannels>
struct TileChannel {
  static constexpr i64 kPointStep = Shape::channels_last ? kChannels : i64{kChannels} * kBundle;

  Index tile;
  int channel;
  Index image;
  int p;
  int q;

  __device__ TileChannel(const Sizes& sizes, Index item)
      : tile(Shape::channels_last ? item / kChannels : item / kBundle / kChannels * kBundle + item % kBundle),
        channel((Shape::channels_last ? item : item / kBundle) % kChannels),
        image(sizes.image_tiles.quotient(tile)),
        p(sizes.tiles_across.quotient(sizes.image_tiles.remainder(tile)) * 4),
        q(sizes.tiles_across.remainder(tile) * 4) {}

  /// Of its first point, in the transformed tensor.
  __device__ i64 transformed() const {
    if (Shape::channels_last) return i64{tile} * 36 * kChannels + channel;
    return (i64{tile / kBundle} * 36 * kChannels + channel) * kBundle + tile % kBundle;
  }

  __device__ Index offset(int height, int width, int row, int column) const {
    if (Shape::channels_last) return ((image * height + row) * width + column) * kChannels + channel;
    return ((image * kChannels + channel) * height + row) * width + column;
  }
};

template <class Transform, class Load>
__device__ void transform_and_spread(Load load, Element* first, i64 point_step) {
  Sum points[6][6];
  transform<Transform>(load, points);
#pragma unroll
  for (int i = 0; i < 36; ++i) first[i * point_step] = points[i / 6][i % 6];
}

/// The last bundle is filled up with zeros.
__device__ inline void transform_input(const Element* x, Element* transformed, const Sizes& sizes, Index item,
                                       Index tiles) {
  const TileChannel<Shape::c> own(sizes, item);
  const auto load = [&](int i, int j) -> Sum {
    const int h = own.p - Shape::pad_h + i;
    const int w = own.q - Shape::pad_w + j;
    const bool present = own.tile < tiles && static_cast<u32>(h) < sizes.h && static_cast<u32>(w) < sizes.w;
    return present ? x[own.offset(sizes.h, sizes.w, h, w)] : 0;
  };
  transform_and_spread<InputTransform>(load, transformed + own.transformed(), own.kPointStep);
}

__device__ inline void transform_filter(const Element* w, Element* transformed, Index item) {
  const auto load = [&](int i, int j) -> Sum {
    return w[Shape::channels_last ? (item / Shape::c * 9 + i * 3 + j) * Shape::c + item % Shape::c
                                  : item * 9 + i * 3 + j];
  };
  transform_and_spread<FilterTransform>(load, transformed + item, i64{Shape::k} * Shape::c);
}

__device__ inline void transform_output(const Element* transformed, Element* y, const Sizes& sizes,
                                        const StepTensors& steps, Index item, Index tiles) {
  constexpr int kWidth = Shape::channels_last ? 1 : widest_piece<Element>(Fixed::q);
  const TileChannel<Shape::k> own(sizes, item);
  if (own.tile >= tiles) return;
  Sum sums[4][4];
  transform<OutputTransform>(
      [&](int i, int j) -> Sum { return transformed[own.transformed() + (i * 6 + j) * own.kPointStep]; }, sums);
  const auto for_pieces = [&](auto visit) {
#pragma unroll
    for (int i = 0; i < 16; i += kWidth) {
      const int p = own.p + i / 4;
      const int q = own.q + i % 4;
      if (p < sizes.p && q < sizes.q) visit(&sums[i / 4][i % 4], own.offset(sizes.p, sizes.q, p, q));
    }
  };
  for_pieces([&](Sum* piece, Index offset) { finish_within_channel<kWidth>(piece, steps, own.channel, offset); });
  for_pieces([&](const Sum* piece, Index offset) {
    Vector<Sum, kWidth> values;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values.at[i] = piece[i];
    Packed<Element, kWidth>::store(y + offset, values);
  });
}

struct Tensors {
  Element* x;
  Element* w;
  Element* y;
};

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(Tensors plain, Tensors transformed, const __grid_constant__ Sizes sizes, StepTensors steps, i64 tiles) {
  constexpr Index kFilterItems = Layout::filter ? Index{Shape::k} * Shape::c : 0;
  constexpr Index kFirstInputItem = ceil_div(kFilterItems, Layout::threads) * Layout::threads;
  const Index item = Index(blockIdx.x) * Layout::threads + threadIdx.x;
  const Index bundled = ceil_div(tiles, kBundle) * kBundle;
  wait_for_predecessor();
  release_successor();
  if constexpr (Layout::after) {
    transform_output(transformed.y, plain.y, sizes, steps, item, tiles);
  } else if (item < kFilterItems) {
    transform_filter(plain.w, transformed.w, item);
  } else if (item >= kFirstInputItem && item - kFirstInputItem < bundled * Shape::c) {
    transform_input(plain.x, transformed.x, sizes, item - kFirstInputItem, tiles);
  }
}
