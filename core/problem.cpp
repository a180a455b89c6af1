#include "core/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

namespace convtune {
namespace {

// Coordinates fit 32 bits and offsets 64, with room for the arithmetic done on both.
constexpr std::int64_t kMaxExtent = std::int64_t{1} << 30;
constexpr double kMaxElements = 0x1p52;

constexpr std::int64_t kLongestInt8Sum = INT32_MAX / (128 * 128);

std::optional<std::string> range_defect(std::string_view name, std::int64_t value, std::int64_t least) {
  if (value < least) return fmt::format("{} ({}) must be at least {}", name, value, least);
  if (value > kMaxExtent) return fmt::format("{} ({}) is over the limit of {}", name, value, kMaxExtent);
  return std::nullopt;
}

std::optional<std::string> axis_defect(const Axis& axis, std::string_view size, std::string_view taps) {
  if (auto defect = range_defect(size, axis.size, 1)) return defect;
  if (auto defect = range_defect(taps, axis.taps, 1)) return defect;
  if (auto defect = range_defect(fmt::format("pad_{}", size), axis.pad, 0)) return defect;
  if (auto defect = range_defect(fmt::format("pad_{}_end", size), axis.pad_end, 0)) return defect;
  if (auto defect = range_defect(fmt::format("stride_{}", size), axis.stride, 1)) return defect;
  if (auto defect = range_defect(fmt::format("dilation_{}", size), axis.dilation, 1)) return defect;
  const std::int64_t padded = axis.size + axis.pad + axis.pad_end;
  if (auto defect = range_defect(fmt::format("{} with its padding", size), padded, 1)) return defect;
  if (axis.reach() > padded) {
    return fmt::format("the filter spans {} positions ({} {}, dilation_{} {}) but {} is only {} with its padding",
                       axis.reach(), taps, axis.taps, size, axis.dilation, size, padded);
  }
  return std::nullopt;
}

double product(std::initializer_list<std::int64_t> factors) {
  double result = 1;
  for (const auto factor : factors) result *= static_cast<double>(factor);
  return result;
}

double touched_share(const Axis& axis) {
  return std::min(1.0, product({axis.output(), axis.taps}) / static_cast<double>(axis.size));
}

std::optional<std::string> upsampling_defect(const Problem& problem) {
  for (std::size_t i = 0; i < 3; ++i) {
    if (!problem.prologue.upsampled.at(i)) continue;
    if (problem.pass != Pass::fwd) return "upsampling belongs to the forward pass";
    if (const std::int64_t size = problem.axes().at(i).size; size % 2 != 0)
      return fmt::format("{} ({}) must be even: it is the size after the upsampling", "dhw"[i], size);
  }
  return std::nullopt;
}

std::optional<std::string> slice_defect(std::string_view tensor, std::int64_t wider, std::int64_t own) {
  if (wider == 0) return std::nullopt;
  if (wider <= own) return fmt::format("{0}_channels ({1}) must be more than {0}'s own {2}", tensor, wider, own);
  return range_defect(fmt::format("{}_channels", tensor), wider, 1);
}

std::optional<std::string> steps_defect(const Problem& problem) {
  if (problem.pass == Pass::wgrad) {
    if (problem.epilogue != Epilogue{}) return "an epilogue belongs to the forward pass or to dgrad, not to wgrad";
    if (problem.prologue != Prologue{}) return "a prologue belongs to the forward pass or to dgrad, not to wgrad";
    if (problem.constant_filter) return "wgrad writes the filter's gradient, and reads no constant filter";
  }
  if (problem.slices.residual != 0 && !problem.epilogue.residual)
    return "residual_channels is given, but the epilogue has no residual";
  if (auto defect = find_defect(problem.prologue)) return defect;
  if (auto defect = find_defect(problem.epilogue)) return defect;
  if (auto defect = upsampling_defect(problem)) return defect;
  if (auto defect = slice_defect("x", problem.slices.x, problem.c)) return defect;
  if (auto defect = slice_defect("y", problem.slices.y, problem.k)) return defect;
  return slice_defect("residual", problem.slices.residual, problem.output_channels());
}

std::optional<std::string> type_defect(const Problem& problem) {
  const std::string_view type = name_of(problem.dtype);
  if (!has_eight_bits(problem.dtype)) {
    if (problem.output_dtype)
      return fmt::format("an output type of its own needs a layer in fp8 or int8, not {}", type);
    if (problem.epilogue.tensor_scale || problem.epilogue.output_scale)
      return fmt::format("tensorscale and outscale need a layer in fp8 or int8, not {}", type);
    return std::nullopt;
  }
  if (problem.pass != Pass::fwd)
    return fmt::format("{} has only the forward pass, not {}", type, name_of(problem.pass));
  if (problem.layout != Layout::nhwc) return fmt::format("{} needs the layout nhwc", type);
  if (problem.prologue != Prologue{}) return fmt::format("{} takes no prologue: its input is quantised already", type);
  constexpr std::array wider{DataType::fp16, DataType::bf16, DataType::fp32};
  if (problem.output_dtype && std::ranges::count(wider, *problem.output_dtype) == 0)
    return fmt::format("output_dtype ({}) must be {}, fp16, bf16 or fp32", name_of(*problem.output_dtype), type);
  if (problem.epilogue.statistics != Per::none && !problem.output_dtype)
    return "statistics need an output_dtype of fp16, bf16 or fp32";
  if (problem.dtype == DataType::int8 && problem.depth() > kLongestInt8Sum)
    return fmt::format("each output sums {} products, and 32 bits hold only {} of int8", problem.depth(),
                       kLongestInt8Sum);
  return std::nullopt;
}

}  // namespace

bool Problem::is_pointwise() const {
  return std::ranges::all_of(std::array{d, h, w}, [](const Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.pad_end == 0;
  });
}

double Problem::flops() const { return 2 * product({y_elements(), depth()}); }

double Problem::traffic_bytes() const {
  double input_share = 1;
  for (std::size_t i = 0; i < 3; ++i)
    input_share *= std::min(touched_share(axes().at(i)), prologue.upsampled.at(i) ? 0.5 : 1);
  // An epilogue needs the whole of a data gradient, also where a stride leaves it zero.
  if (pass == Pass::dgrad && epilogue != Epilogue{}) input_share = 1;
  const std::int64_t residual = epilogue.residual ? (pass == Pass::dgrad ? x_bytes() : y_bytes()) : 0;
  const std::int64_t bias = epilogue.bias ? output_channels() * (has_eight_bits(dtype) ? 4 : element_bytes(dtype)) : 0;
  return static_cast<double>(x_bytes()) * input_share + static_cast<double>(w_bytes() + y_bytes() + residual + bias);
}

Problem with_permitted_type(Problem problem) {
  if (problem.dtype != DataType::tf32) return problem;
  const char* setting = std::getenv("NVIDIA_TF32_OVERRIDE");
  if (setting != nullptr && std::string_view(setting) == "0") problem.dtype = DataType::fp32;
  return problem;
}

Problem in_canonical_form(Problem problem) {
  Slices& slices = problem.slices;
  if (slices.x == problem.c) slices.x = 0;
  if (slices.y == problem.k) slices.y = 0;
  if (slices.residual == problem.output_channels() && problem.epilogue.residual) slices.residual = 0;
  if (problem.output_dtype == problem.dtype) problem.output_dtype.reset();
  return problem;
}

bool has_rarer_steps(const Problem& problem) {
  const Epilogue& epilogue = problem.epilogue;
  Problem common = without_steps(problem);
  if (problem.pass == Pass::fwd && epilogue.activation <= Activation::gelu)
    common.epilogue = {epilogue.bias, epilogue.residual, epilogue.activation};
  return common != problem;
}

bool is_in_first_formats(const Problem& problem) {
  return !has_rarer_steps(problem) && !problem.constant_filter && !has_eight_bits(problem.dtype);
}

std::optional<std::string> find_defect(const Problem& problem) {
  const auto& [n, c, k, groups, d, h, w, dtype, layout, pass, epilogue, prologue, slices, constant_filter,
               output_dtype] = problem;
  if (auto defect = range_defect("n", n, 1)) return defect;
  if (auto defect = range_defect("c", c, 1)) return defect;
  if (auto defect = range_defect("k", k, 1)) return defect;
  if (auto defect = range_defect("groups", groups, 1)) return defect;
  if (auto defect = axis_defect(d, "d", "t")) return defect;
  if (auto defect = axis_defect(h, "h", "r")) return defect;
  if (auto defect = axis_defect(w, "w", "s")) return defect;
  if (c % groups != 0) return fmt::format("groups ({}) does not divide c ({})", groups, c);
  if (k % groups != 0) return fmt::format("groups ({}) does not divide k ({})", groups, k);
  if (auto defect = steps_defect(problem)) return defect;
  const double depth = product({c / groups, d.taps, h.taps, w.taps});
  if (depth > kMaxExtent)
    return fmt::format("each output sums {:.3g} products, over the limit of {}", depth, kMaxExtent);
  const std::int64_t widest_x = std::max({c, slices.x, pass == Pass::dgrad ? slices.residual : 0});
  const std::int64_t widest_y = std::max({k, slices.y, pass == Pass::fwd ? slices.residual : 0});
  const double largest = std::max({product({n, widest_x, d.size, h.size, w.size}), depth * static_cast<double>(k),
                                   product({n, widest_y, d.output(), h.output(), w.output()})});
  if (largest > kMaxElements) return fmt::format("a tensor has {:.3g} elements, over the limit of 2^52", largest);
  return type_defect(problem);
}

}  // namespace convtune
