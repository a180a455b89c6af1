#include "kernels/hopper/inputs.hpp"

#include <fmt/format.h>

#include "kernels/family.hpp"
#include "kernels/hopper/config.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

std::int64_t plane_pixels(const Problem& problem) {
  return round_up(problem.pixels() / problem.n, HopperGpu::kSwizzleBytes / element_bytes(problem.dtype));
}

/// The copy that changes the layout can leave out the pixels between the strides.
bool is_gathered(const Problem& problem) {
  const auto is_single = [](const Axis& axis) { return axis.taps == 1 && axis.pad == 0 && axis.pad_end == 0; };
  return problem.layout == Layout::nchw && !problem.is_3d() && is_single(problem.h) && is_single(problem.w) &&
         !problem.is_pointwise();
}

/// The gradients have no copies to fall back on.
std::optional<std::string> find_gradient_obstacle(const Problem& problem) {
  if (element_bytes(problem.dtype) != 2 || problem.layout != Layout::nhwc)
    return fmt::format("takes {} only in fp16 and bf16 with nhwc", name_of(problem.pass));
  const bool is_data = problem.pass == Pass::dgrad;
  const int c_unit = !is_data && problem.depth() > problem.group_c() ? 16 : 8;
  const int k_unit = is_data && problem.groups > 1 ? 16 : 8;
  if (problem.group_c() % c_unit != 0 || problem.group_k() % k_unit != 0)
    return fmt::format("needs a group's c to be a multiple of {}, and its k of {}", c_unit, k_unit);
  if (is_data && std::max({problem.d.stride, problem.h.stride, problem.w.stride}) > 32) return "takes strides up to 32";
  if (hopper_phases(problem) > 1 && problem.epilogue.statistics != Per::none)
    return "fuses no statistics with a stride";
  return std::nullopt;
}

}  // namespace

InputForm input_form(const Problem& problem, bool any_size) {
  if (!problem.is_pointwise()) return is_gathered(problem) ? InputForm::rows : InputForm::im2col;
  const std::int64_t positions = problem.pixels() / problem.n;
  const bool has_runs =
      !any_size && positions * element_bytes(problem.dtype) % 16 == 0 && 2 * plane_pixels(problem) <= 3 * positions;
  return problem.layout == Layout::nchw && problem.groups == 1 && has_runs ? InputForm::planes : InputForm::rows;
}

bool suits_halo(const Problem& problem) {
  constexpr std::int64_t most_taps = 49;  // their MMAs are unrolled
  const std::int64_t taps = problem.h.taps * problem.w.taps;
  const bool has_taps = problem.pass == Pass::wgrad ? problem.w.taps > 1 : taps > 1 && taps <= most_taps;
  return has_taps && hopper_phases(problem) == 1 && problem.h.stride == 1 && problem.w.stride == 1 &&
         std::max(problem.h.reach(), problem.w.reach()) <= 64;
}

std::int64_t tiled_rows(const Problem& problem, InputForm form) {
  return form == InputForm::planes ? problem.n * plane_pixels(problem) : product_shape(problem).rows;
}

std::int64_t hopper_phases(const Problem& problem) {
  return problem.pass == Pass::dgrad ? problem.d.stride * problem.h.stride * problem.w.stride : 1;
}

std::optional<std::string> find_hopper_obstacle(const Problem& problem, const Device& device) {
  if (device.capability != HopperGpu::kCapability) return "needs compute capability 9.0";
  if (!has_tensor_core_type(problem)) return "takes neither fp32 nor fp64";
  if (problem.epilogue.statistics != Per::none &&
      (element_bytes(problem.output_type()) != 2 || problem.layout != Layout::nhwc))
    return "fuses statistics only in fp16 and bf16 with nhwc";
  if (problem.pass != Pass::fwd) {
    if (auto obstacle = find_gradient_obstacle(problem)) return obstacle;
  }
  if (std::max(problem.pixels(), tiled_rows(problem, input_form(problem, false))) > kMaxHopperCount)
    return "takes up to 2^30 output pixels";
  const Problem padded = with_tma_channels(problem);
  if (padded.c >= 2 * problem.c) return "a group has too few input channels for TMA";
  const bool is_lean = padded.x_bytes() + padded.w_bytes() <= problem.x_bytes() + problem.w_bytes() + problem.y_bytes();
  if (!is_lean) return "padding the channels for TMA would take more room than the operands";
  return find_im2col_obstacle(problem);
}

Problem with_tma_channels(Problem problem) {
  if (problem.pass != Pass::fwd) return problem;
  // The narrowest step of 32 bytes may run past the tensor's channels, where it reads zeros, but not into another
  // group.
  const int unit = (problem.groups > 1 ? 32 : 16) / element_bytes(problem.dtype);
  problem.c = problem.groups * round_up(problem.group_c(), unit);
  return problem;
}

Rearrangements tma_inputs(const Problem& problem, bool any_size) {
  const Problem padded = with_tma_channels(problem);
  Rearrangements all;
  for (const Tensor tensor : {Tensor::x, Tensor::w}) {
    const bool is_x = tensor == Tensor::x;
    // One position is the same in both layouts, but only the filter is sure to keep its size and to be packed.
    const bool is_single =
        shape_of(problem, tensor).positions() == 1 && (!is_x || (!any_size && problem.slices.x == 0));
    if (padded.c == problem.c && (problem.layout == Layout::nhwc || is_single)) continue;
    if (is_x && input_form(problem, any_size) == InputForm::planes) continue;
    const std::int64_t groups = is_x && padded.c != problem.c ? problem.groups : 1;
    all.push_back(rearrangement_of(problem, tensor, any_size, [&](const TensorShape& shape) {
      return to_channels_last(shape, problem.layout, groups, shape_of(padded, tensor).channels / groups);
    }));
    if (!is_x || !is_gathered(problem)) continue;
    Rearrangement& move = all.back();
    move.geometry = at_strides(move.geometry, problem);
    if (move.pattern) move.pattern->line_rows = 1;
  }
  return all;
}

}  // namespace convtune
