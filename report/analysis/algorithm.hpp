#pragma once

#include <array>
#include <string_view>

#include "core/measurement.hpp"

namespace convtune {

/// How a candidate computes the convolution. cuDNN's graph engines declare only Winograd and FFT, so its others count
/// as implicit GEMM.
enum class Algorithm { ours, implicit_gemm, gemm, winograd, fft, direct };
constexpr auto enum_names(Algorithm /*tag*/) {
  return std::array{"ours", "implicit_gemm", "gemm", "winograd", "fft", "direct"};
}

Algorithm algorithm_of(const Measurement& candidate);

/// `Implicit GEMM`.
std::string_view title_of(Algorithm algorithm);

/// Whether it is our unrolling followed by a matrix product.
bool is_im2col(const Measurement& candidate);

/// The problem's own bytes, and the im2col matrix written once and read once.
double im2col_traffic_bytes(const Problem& problem);

}  // namespace convtune
