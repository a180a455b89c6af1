#include "kernels/hopper/inputs.hpp"

#include <fmt/format.h>

#include "kernels/family.hpp"
#include "kernels/hopper/config.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

constexpr const char* kTooFewChannels = "a group has too few input channels for TMA";
constexpr const char* kTooMuchPadding = "padding the channels for TMA would take more room than the operands";

std::int64_t plane_pixels(const Problem& problem) {
  return round_up(problem.pixels() / problem.n, HopperGpu::kSwizzleBytes / element_bytes(problem.dtype));
}

/// The copy that changes the layout can leave out the pixels between the strides.
bool is_gathered(const Problem& problem) {
  const auto is_single = [](const Axis& axis) { return axis.taps == 1 && axis.pad == 0 && axis.pad_end == 0; };
  return problem.layout == Layout::nchw && !problem.is_3d() && is_single(problem.h) && is_single(problem.w) &&
         !problem.is_pointwise();
}

/// Of the 16-bit types that the gradients take, in the 16 bytes that TMA addresses.
constexpr std::int64_t kPieceChannels = 8;

/// A group's channels as TMA reads them.
std::int64_t tma_group_channels(const Problem& problem, Tensor input) {
  const Problem padded = with_tma_channels(problem);
  return round_up(input == Tensor::y ? padded.group_k() : padded.group_c(),
                  problem.pass == Pass::fwd ? 1 : kPieceChannels);
}

/// Where a data gradient's step would run into the next group, the filter needs zeros after each group's rows.
bool lacks_filter_rows(const Problem& problem) {
  return problem.groups > 1 && with_tma_channels(problem).k != problem.k;
}

/// Each group's filter as one row, with zeros after it.
MoveGeometry with_more_filter_rows(const Problem& problem) {
  return to_channels_last({problem.groups, problem.group_k() * problem.depth(), {1, 1, 1}}, Layout::nhwc, 1,
                          with_tma_channels(problem).group_k() * problem.depth());
}

/// Nothing if TMA can read the input where it lies.
std::optional<Rearrangement> tma_copy(const Problem& problem, Tensor input, bool any_size) {
  const bool is_x = input == Tensor::x;
  const std::int64_t channels = tma_group_channels(problem, input);
  const bool is_padded = channels != (input == Tensor::y ? problem.group_k() : problem.group_c());
  // One position is the same in both layouts, but only the filter is sure to keep its size and to be packed.
  const bool is_single = shape_of(problem, input).positions() == 1 && (!is_x || (!any_size && problem.slices.x == 0));
  if (!is_padded && (problem.layout == Layout::nhwc || is_single)) return std::nullopt;
  if (is_x && input_form(problem, any_size) == InputForm::planes) return std::nullopt;
  const bool has_groups = input != Tensor::w && is_padded;
  Rearrangement move = rearrangement_of(problem, input, any_size, [&](const TensorShape& shape) {
    return to_channels_last(shape, problem.layout, has_groups ? problem.groups : 1,
                            is_padded ? channels : shape.channels);
  });
  if (!is_x || !is_gathered(problem)) return move;
  move.geometry = at_strides(move.geometry, problem);
  if (move.pattern) move.pattern->line_rows = 1;
  return move;
}

std::int64_t copied_bytes(const Problem& problem) {
  return RearrangeStep::target_bytes(problem.dtype, tma_inputs(problem, false));
}

std::optional<std::string> find_gradient_obstacle(const Problem& problem) {
  if (element_bytes(problem.dtype) != 2 || problem.layout != Layout::nhwc)
    return fmt::format("takes {} only in fp16 and bf16 with nhwc", name_of(problem.pass));
  const bool is_data = problem.pass == Pass::dgrad;
  if (problem.groups > 1 && (problem.group_c() % kPieceChannels != 0 || problem.group_k() % kPieceChannels != 0))
    return fmt::format("needs a group's c and k to be multiples of {}", kPieceChannels);
  if ((is_data ? problem.group_k() : problem.group_c()) < kPieceChannels) return kTooFewChannels;
  if (copied_bytes(problem) > PartsJoin::room_bytes(problem)) return kTooMuchPadding;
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

std::int64_t tiled_columns(const Problem& problem, int box_columns) {
  if (problem.pass != Pass::wgrad) return product_shape(problem).columns;
  const std::int64_t taps = problem.depth() / problem.group_c();
  return taps * BlockLayout::columns_per_tap(static_cast<int>(problem.group_c()), taps > 1, box_columns);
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
  if (problem.pass == Pass::fwd) {
    const Problem padded = with_tma_channels(problem);
    if (padded.c >= 2 * problem.c) return kTooFewChannels;
    if (padded.x_bytes() + padded.w_bytes() > problem.x_bytes() + problem.w_bytes() + problem.y_bytes())
      return kTooMuchPadding;
  }
  return find_im2col_obstacle(problem);
}

Problem with_tma_channels(Problem problem) {
  if (problem.pass == Pass::wgrad) return problem;
  // The narrowest step of 32 bytes may run past the tensor's channels, where it reads zeros, but not into another
  // group.
  const int unit = (problem.groups > 1 ? 32 : 16) / element_bytes(problem.dtype);
  std::int64_t& summed = problem.pass == Pass::fwd ? problem.c : problem.k;
  summed = problem.groups * round_up(summed / problem.groups, unit);
  return problem;
}

Rearrangements tma_inputs(const Problem& problem, bool any_size) {
  Rearrangements all;
  for (const Tensor tensor : {Tensor::x, Tensor::y, Tensor::w}) {
    if (tensor == output_of(problem.pass)) continue;
    if (tensor == Tensor::w && lacks_filter_rows(problem)) all.push_back({tensor, with_more_filter_rows(problem)});
    if (const auto copy = tma_copy(problem, tensor, any_size)) all.push_back(*copy);
  }
  return all;
}

std::int64_t tma_pitch(const Problem& problem, Tensor input, bool any_size) {
  if (input == Tensor::w) return tma_group_channels(problem, input);
  const bool is_copied = std::ranges::count(tma_inputs(problem, any_size), input, &Rearrangement::tensor) > 0;
  return is_copied ? problem.groups * tma_group_channels(problem, input) : shape_of(problem, input).pitch();
}

int most_hopper_parts(const Problem& problem) {
  return problem.pass == Pass::wgrad ? PartsJoin::most_parts(problem, copied_bytes(problem)) : 1;
}

}  // namespace convtune
