#include "kernels/hopper/inputs.hpp"

#include "kernels/family.hpp"
#include "kernels/hopper/config.hpp"
#include "kernels/tensor_map.hpp"

namespace convtune {
namespace {

std::int64_t plane_pixels(const Problem& problem) {
  return round_up(problem.p() * problem.q(), kPlaneRunBytes / element_bytes(problem.dtype));
}

/// The copy that changes the layout can leave out the pixels between the strides.
bool is_gathered(const Problem& problem) {
  const auto is_single = [](const Axis& axis) { return axis.taps == 1 && axis.pad == 0 && axis.pad_end == 0; };
  return problem.layout == Layout::nchw && is_single(problem.h) && is_single(problem.w) && !problem.is_pointwise();
}

}  // namespace

InputForm input_form(const Problem& problem) {
  if (!problem.is_pointwise()) return is_gathered(problem) ? InputForm::rows : InputForm::unrolled;
  const std::int64_t positions = problem.p() * problem.q();
  const bool has_runs =
      positions * element_bytes(problem.dtype) % 16 == 0 && 2 * plane_pixels(problem) <= 3 * positions;
  return problem.layout == Layout::nchw && problem.groups == 1 && has_runs ? InputForm::planes : InputForm::rows;
}

std::int64_t tiled_pixels(const Problem& problem) {
  return input_form(problem) == InputForm::planes ? problem.n * plane_pixels(problem) : problem.pixels();
}

std::optional<std::string> find_hopper_obstacle(const Problem& problem, const Device& device) {
  if (device.capability != 90) return "needs compute capability 9.0";
  if (!has_tensor_core_type(problem)) return "takes only fp16, bf16 and tf32";
  if (tiled_pixels(problem) > kMaxHopperCount) return "takes up to 2^30 output pixels";
  const Problem padded = with_engine_channels(problem);
  if (padded.c >= 2 * problem.c) return "a group has too few input channels for the copy engine";
  const bool is_lean = padded.x_bytes() + padded.w_bytes() <= problem.x_bytes() + problem.w_bytes() + problem.y_bytes();
  if (!is_lean) return "padding the channels for the copy engine would take more room than the operands";
  return find_unrolling_obstacle(problem);
}

Problem with_engine_channels(Problem problem) {
  // The narrowest step of 32 bytes may run past the tensor's channels, where it reads zeros, but not into another
  // group.
  const int unit = (problem.groups > 1 ? 32 : 16) / element_bytes(problem.dtype);
  problem.c = problem.groups * round_up(problem.group_c(), unit);
  return problem;
}

Rearrangements engine_inputs(const Problem& problem) {
  const Problem padded = with_engine_channels(problem);
  Rearrangements all;
  for (const Tensor tensor : {Tensor::x, Tensor::w}) {
    const TensorShape shape = shape_of(problem, tensor);
    if (padded.c == problem.c && (problem.layout == Layout::nhwc || shape.positions() == 1)) continue;
    if (tensor == Tensor::x && input_form(problem) == InputForm::planes) continue;
    const bool is_by_group = tensor == Tensor::x && padded.c != problem.c;
    all.emplace_back(tensor, to_channels_last(shape, problem.layout, is_by_group ? problem.groups : 1,
                                              is_by_group ? padded.group_c() : shape_of(padded, tensor).channels));
    if (tensor == Tensor::x && is_gathered(problem)) all.back().second = at_strides(all.back().second, problem);
  }
  return all;
}

}  // namespace convtune
