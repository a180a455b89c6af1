#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "core/names.hpp"

namespace convtune {

/// `fp32` is strict; `tf32` stores fp32 and may multiply in TF32. Sums are accumulated in at least fp32.
enum class DataType { fp16, bf16, tf32, fp32, fp64 };
constexpr auto enum_names(DataType /*tag*/) { return std::array{"fp16", "bf16", "tf32", "fp32", "fp64"}; }

/// Channels last or first, at any rank, in the filter too.
enum class Layout { nhwc, nchw };
constexpr auto enum_names(Layout /*tag*/) { return std::array{"nhwc", "nchw"}; }

enum class Pass { fwd, dgrad, wgrad };
constexpr auto enum_names(Pass /*tag*/) { return std::array{"fwd", "dgrad", "wgrad"}; }

enum class Activation { none, relu, relu6, silu, gelu };
constexpr auto enum_names(Activation /*tag*/) { return std::array{"none", "relu", "relu6", "silu", "gelu"}; }

constexpr int element_bytes(DataType type) {
  if (type == DataType::fp64) return 8;
  return type == DataType::fp16 || type == DataType::bf16 ? 2 : 4;
}

/// y = activation(convolution + bias + residual). GELU is the exact one, by the error function.
struct Epilogue {
  bool bias = false;
  bool residual = false;
  Activation activation = Activation::none;

  auto operator<=>(const Epilogue&) const = default;
};

/// One spatial dimension. The default is a dimension that the problem does not have.
struct Axis {
  std::int64_t size = 1;  ///< d, h or w
  std::int64_t taps = 1;  ///< t, r or s
  std::int64_t pad = 0;
  std::int64_t pad_end = 0;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;

  /// Input positions from the first tap to the last.
  std::int64_t reach() const { return dilation * (taps - 1) + 1; }
  std::int64_t output() const { return (size + pad + pad_end - reach()) / stride + 1; }

  auto operator<=>(const Axis&) const = default;
};

/// A cross-correlation on packed tensors. Every pass is described by its forward geometry; `c` and `k` count all
/// groups. The derived sizes hold only for a problem that find_defect accepts.
struct Problem {
  std::int64_t n = 1;
  std::int64_t c = 1;
  std::int64_t k = 1;
  std::int64_t groups = 1;
  Axis d;
  Axis h;
  Axis w;
  DataType dtype = DataType::fp16;
  Layout layout = Layout::nhwc;
  Pass pass = Pass::fwd;
  Epilogue epilogue;

  bool is_3d() const { return d != Axis{}; }
  std::array<Axis, 3> axes() const { return {d, h, w}; }
  /// One tap, stride 1 and no padding: the convolution is a plain matrix product.
  bool is_pointwise() const;
  std::int64_t p() const { return h.output(); }
  std::int64_t q() const { return w.output(); }
  std::int64_t group_c() const { return c / groups; }
  std::int64_t group_k() const { return k / groups; }
  /// Output positions over the whole batch: the rows of the implicit product.
  std::int64_t pixels() const { return n * d.output() * p() * q(); }
  /// Products summed into one output.
  std::int64_t depth() const { return group_c() * d.taps * h.taps * w.taps; }

  std::int64_t x_elements() const { return n * c * d.size * h.size * w.size; }
  std::int64_t w_elements() const { return k * depth(); }
  std::int64_t y_elements() const { return pixels() * k; }
  std::int64_t x_bytes() const { return x_elements() * element_bytes(dtype); }
  std::int64_t w_bytes() const { return w_elements() * element_bytes(dtype); }
  std::int64_t y_bytes() const { return y_elements() * element_bytes(dtype); }

  /// Multiplications and additions of the direct algorithm.
  double flops() const;
  /// The fewest bytes that must cross the memory bus: each tensor once, less the input that a stride skips.
  double traffic_bytes() const;

  auto operator<=>(const Problem&) const = default;
};

inline Problem with_batch(Problem problem, std::int64_t n) {
  problem.n = n;
  return problem;
}

/// Why the problem is impossible or beyond the limits on sizes, in the CSV's column names; nothing if it is valid.
std::optional<std::string> find_defect(const Problem& problem);

/// A problem as it occurs in a model.
struct Layer {
  std::string name;
  std::int64_t count = 1;
  Problem problem;

  bool operator==(const Layer&) const = default;
};

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t step) { return (value + step - 1) / step; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t step) { return ceil_div(value, step) * step; }

}  // namespace convtune
