// The fields that describe a layer. A CSV column, a TOML key and a shape flag of the same name mean the same.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "core/problem_text.hpp"

namespace convtune {

/// Limits that keep a mistyped range from filling the memory, and sums of counts from overflowing.
constexpr std::size_t kMaxProblems = 100'000;
constexpr std::int64_t kMaxCount = 1'000'000'000'000;

// clang-format off
/// Up to `output_dtype`, the canonical CSV's columns in order. The last four stand for all axes at once.
enum class Field {
  name, count, n, c, d, h, w, k, t, r, s,
  pad_d, pad_h, pad_w, pad_d_end, pad_h_end, pad_w_end,
  stride_d, stride_h, stride_w, dilation_d, dilation_h, dilation_w,
  groups, dtype, layout, pass, epilogue,
  prologue, x_channels, y_channels, residual_channels, constant_filter, output_dtype,
  pad, stride, dilation, kernel_size
};
constexpr auto enum_names(Field /*tag*/) {
  return std::array{
      "name", "count", "n", "c", "d", "h", "w", "k", "t", "r", "s",
      "pad_d", "pad_h", "pad_w", "pad_d_end", "pad_h_end", "pad_w_end",
      "stride_d", "stride_h", "stride_w", "dilation_d", "dilation_h", "dilation_w",
      "groups", "dtype", "layout", "pass", "epilogue",
      "prologue", "x_channels", "y_channels", "residual_channels", "constant_filter", "output_dtype",
      "pad", "stride", "dilation", "kernel_size"};
}
// clang-format on

constexpr std::size_t kFieldCount = enum_names(Field{}).size();

/// What an input wrote for each field; empty where it wrote nothing.
class FieldTexts {
 public:
  std::string_view& operator[](Field field) { return texts_.at(static_cast<std::size_t>(field)); }
  std::string_view operator[](Field field) const { return texts_.at(static_cast<std::size_t>(field)); }

 private:
  std::array<std::string_view, kFieldCount> texts_;
};

/// A layer as an input gave it, before the flags have filled what it left open.
struct StatedLayer {
  std::string name;  ///< may be empty
  std::int64_t count = 1;
  StatedProblem stated;
};

/// Applies the defaults. Throws InputError for a text that cannot be read; whether the problem is possible is left to
/// find_defect.
StatedLayer read_fields(const FieldTexts& texts);

/// Throws InputError if `text` is not a value of `field` in any layer.
void check_field(Field field, std::string_view text);

/// These take any letter case and the frameworks' usual names (`float16`, `channels_last`, `fprop`).
std::optional<DataType> find_dtype(std::string_view text);
std::optional<Layout> find_layout(std::string_view text);
std::optional<Pass> find_pass(std::string_view text);

}  // namespace convtune
