// The arrays that a problem reads and writes.
#pragma once

#include <convtune/convtune.hpp>

#include "arrays.hh"

namespace convtune_python {

/// As convtune_operands names them. The one of x, w and y that the pass writes is `output` instead.
struct WantedArrays {
  explicit WantedArrays(const convtune::api::Problem& problem) {
    const convtune_sizes sizes = problem.sizes();
    const auto type = element_type(problem.dtype);
    const auto sum_type = element_type(problem.dtype == CONVTUNE_FP64 ? CONVTUNE_FP64 : CONVTUNE_FP32);
    const bool has_eight_bits = problem.dtype == CONVTUNE_FP8 || problem.dtype == CONVTUNE_INT8;
    const auto y_type = problem.has_output_dtype != 0 ? element_type(problem.output_dtype) : type;
    const bool last = problem.layout == CONVTUNE_NHWC;
    x = {type, {problem.n, problem.c, sizes.x_d, sizes.x_h, sizes.x_w}, last, problem.x_channels};
    w = {type, {problem.k, problem.c / problem.groups, problem.d.taps, problem.h.taps, problem.w.taps}, last};
    y = {y_type, {problem.n, problem.k, sizes.y_d, sizes.y_h, sizes.y_w}, last, problem.y_channels};
    std::swap(output, *std::array{&y, &x, &w}.at(static_cast<std::size_t>(problem.pass)));

    const std::int64_t channels = output.sizes[1];
    const auto per = [&](std::int32_t kind, std::int64_t count) {
      return kind == CONVTUNE_PER_IMAGE ? Sizes{problem.n, count} : Sizes{count};
    };
    if (problem.has_bias != 0) bias = {has_eight_bits ? sum_type : type, {channels}};
    if (problem.has_residual != 0) residual = {y_type, output.sizes, last, problem.residual_channels};
    if (problem.has_scale != 0) scale = {sum_type, {channels}};
    if (problem.has_tensor_scale != 0) tensor_scale = {sum_type, {1}};
    if (problem.has_residual != 0 && y_type.bits == 8) residual_scale = {sum_type, {1}};
    if (problem.has_output_scale != 0) output_scale = {sum_type, {1}};
    if (problem.input_affine != CONVTUNE_PER_NONE)
      input_affine = {sum_type, per(problem.input_affine, problem.pass == CONVTUNE_DGRAD ? problem.k : problem.c)};
    if (problem.statistics != CONVTUNE_PER_NONE) {
      statistics = {sum_type, per(problem.statistics, channels)};
      statistics.sizes.insert(statistics.sizes.begin(), 2);
    }
  }

  Wanted x;
  Wanted w;
  Wanted y;
  Wanted output;
  Wanted bias;
  Wanted residual;
  Wanted scale;
  Wanted input_affine;  ///< both the scale and the shift
  Wanted statistics;
  Wanted tensor_scale;
  Wanted residual_scale;
  Wanted output_scale;
};

}  // namespace convtune_python
