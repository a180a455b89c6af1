#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

#include "core/names.hpp"
#include "core/steps.hpp"

namespace convtune {

/// `fp32` is strict; `tf32` stores fp32 and may multiply in TF32. Their sums, and those of 16 bits, are accumulated in
/// at least fp32. `int8` sums are exact. `fp8` is E4M3, and kLongestFp8Sum says how it is summed.
enum class DataType { fp16, bf16, tf32, fp32, fp64, fp8, int8 };
constexpr auto enum_names(DataType /*tag*/) {
  return std::array{"fp16", "bf16", "tf32", "fp32", "fp64", "fp8", "int8"};
}

/// Tensor cores keep only 14 bits of an fp8 sum, and truncate. So they may add this many products, those of a 3x3
/// filter on 128 channels, before their sum goes into one in fp32. Products of one sign then lose up to 2%.
inline constexpr int kLongestFp8Sum = 1152;

/// Channels last or first, at any rank, in the filter too.
enum class Layout { nhwc, nchw };
constexpr auto enum_names(Layout /*tag*/) { return std::array{"nhwc", "nchw"}; }

enum class Pass { fwd, dgrad, wgrad };
constexpr auto enum_names(Pass /*tag*/) { return std::array{"fwd", "dgrad", "wgrad"}; }

constexpr bool has_eight_bits(DataType type) { return type == DataType::fp8 || type == DataType::int8; }

constexpr int element_bytes(DataType type) {
  if (has_eight_bits(type)) return 1;
  if (type == DataType::fp64) return 8;
  return type == DataType::fp16 || type == DataType::bf16 ? 2 : 4;
}

/// Where a tensor is a slice of the channels of a wider one, that one's channels. 0 where it is packed. The slice's
/// place is no part of the problem: its pointer is that of its own first channel.
struct Slices {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t residual = 0;

  auto operator<=>(const Slices&) const = default;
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

/// A cross-correlation and the steps around it. Every pass is described by its forward geometry; `c` and `k` count all
/// groups. The sizes are those that the filter meets, so after any upsampling. The derived sizes hold only for a
/// problem that find_defect accepts, and are those of packed tensors: core/tensors.hpp has what lies in memory.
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
  Prologue prologue;
  Slices slices;
  bool constant_filter = false;          ///< so a plan may prepare it once
  std::optional<DataType> output_dtype;  ///< of an 8-bit problem's output and residual, where they are wider

  DataType output_type() const { return output_dtype.value_or(dtype); }
  bool is_3d() const { return d != Axis{}; }
  std::array<Axis, 3> axes() const { return {d, h, w}; }
  /// One tap, stride 1 and no padding: the convolution is a plain matrix product.
  bool is_pointwise() const;
  /// Of the tensor that a forward pass or a data gradient reads, and of the one that it writes.
  std::int64_t input_channels() const { return pass == Pass::dgrad ? k : c; }
  std::int64_t output_channels() const { return pass == Pass::dgrad ? c : k; }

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
  std::int64_t y_bytes() const { return y_elements() * element_bytes(output_type()); }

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

/// Only the convolution, on packed tensors.
inline Problem without_steps(Problem problem) {
  problem.epilogue = {};
  problem.prologue = {};
  problem.slices = {};
  return problem;
}

/// NVIDIA_TF32_OVERRIDE=0 forbids TF32 to NVIDIA's libraries, and so to us. A `tf32` problem is then the `fp32` one,
/// which has the same operands.
Problem with_permitted_type(Problem problem);
inline constexpr std::string_view kTf32ForbiddenNote = "NVIDIA_TF32_OVERRIDE=0 is set, so tf32 runs as fp32";

/// A slice of all of a tensor's channels is that tensor, and the output needs no type of its own if that is the
/// input's. Readers call this, so that a problem has one form.
Problem in_canonical_form(Problem problem);

/// What one layer's problems share, whatever their batch and size. It is a key, and no valid problem.
inline Problem layer_key(Problem problem) {
  problem.n = problem.d.size = problem.h.size = problem.w.size = 0;
  return problem;
}

/// Whether two problems of one layer differ at most in their batch.
inline bool has_same_size(const Problem& a, const Problem& b) { return a.axes() == b.axes(); }

/// Whether it has a step or a slice beyond a forward pass's bias, residual, ReLU, ReLU6, SiLU and GELU.
bool has_rarer_steps(const Problem& problem);

/// Whether version 1 of the cache and of the results CSV can describe the problem.
bool is_in_first_formats(const Problem& problem);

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
